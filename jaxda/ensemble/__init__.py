"""Trained models on encoded rows: one member, and a calibrated blend of several."""
