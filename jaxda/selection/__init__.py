"""Sweeps, and choosing a model without target labels."""
