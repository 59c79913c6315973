"""Trains runs: starts or resumes their seeds, steps them, and fills their folders."""
