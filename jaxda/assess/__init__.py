"""Judging predictions without target labels. Arrays in, records out, and no JAX."""
