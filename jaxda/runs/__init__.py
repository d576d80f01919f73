"""Configs, run folders, checkpoints and saved models."""
