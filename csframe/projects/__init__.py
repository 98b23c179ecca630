"""Labeling projects: active learning for a team, with the event log in one SQLite file."""
