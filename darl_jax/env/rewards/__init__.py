"""Reward term functions, one module per group. Weights and parameters are in `env/terms.py`."""
