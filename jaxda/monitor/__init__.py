"""What has changed between two files, and whether a model is the worse for it."""
