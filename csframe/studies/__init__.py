"""Studies that a user runs on their own data: `evaluate`, `compare` and `simulate`."""
