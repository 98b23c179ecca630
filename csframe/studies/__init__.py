"""Experiments that a user runs on their own data: `compare` and `simulate`."""
