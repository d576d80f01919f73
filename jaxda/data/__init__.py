"""Readers, preprocessing and batches."""
