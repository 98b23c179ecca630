"""Errors, limits, seeds, folds and threads, which every other package may use."""
