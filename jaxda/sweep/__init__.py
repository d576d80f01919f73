"""Sweeps: a grid of runs, trained together where they can be, and their table."""
