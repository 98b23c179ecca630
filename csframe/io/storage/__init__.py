"""Saved models. docs/formats.md describes the file."""
