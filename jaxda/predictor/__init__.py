"""Trained models: applying, storing and exporting them."""
