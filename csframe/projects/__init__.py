"""Labeling projects: an active learner whose books are kept in one SQLite file."""
