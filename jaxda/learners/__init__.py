"""Each way from a problem to a trained model."""
