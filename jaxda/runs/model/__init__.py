"""A trained model: predicting with it, storing it and exporting it."""
