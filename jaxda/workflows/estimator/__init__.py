"""What it takes to make a run from the scikit-learn estimator's arguments."""
