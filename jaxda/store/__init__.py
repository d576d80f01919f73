"""Run folders, checkpoints and files that change all at once."""
