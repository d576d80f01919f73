"""Unsupervised domain adaptation in JAX."""

__version__ = "0.1.0"
