"""A search with a folder: its settings, who takes its walks, and its loop."""
