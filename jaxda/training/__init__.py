"""The generic step, the loop and the optimizers. Nothing here knows a method by name."""
