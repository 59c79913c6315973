"""Loads a trained seed, and plays with it."""
