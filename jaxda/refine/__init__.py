"""Labelled target rows: which to ask for, reading them back, and learning from them."""
