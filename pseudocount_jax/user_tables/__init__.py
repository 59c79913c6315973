"""Reads any table that a user typed or saved. It raises ValueError, which the caller explains."""
