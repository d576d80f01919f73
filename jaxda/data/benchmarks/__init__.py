"""The named benchmarks, and their downloads."""
