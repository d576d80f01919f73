"""`report.html`: a run's verdict, diagnostics and pictures, on one page."""
