"""Runs, sweeps, reports and predictions: the only code that knows the order of the steps."""
