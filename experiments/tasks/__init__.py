"""Environments that the experiments use, and the library does not name."""
