"""The questions that `evaluate` answers beyond the cost, a module for each."""
