"""Studies of a user's own data: `evaluate`, `compare`, `simulate` and `monitor`."""
