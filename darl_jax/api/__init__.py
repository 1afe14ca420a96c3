"""The public functions: train, resume, open a run, report, reproduce."""
