"""Flax networks as sequences of named stages."""
