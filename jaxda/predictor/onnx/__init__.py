"""Translates a JAX function to ONNX. Importing its modules needs the `onnx` extra."""
