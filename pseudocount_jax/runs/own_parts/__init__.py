"""Checks what a user's factories make, and fits it for a run."""
