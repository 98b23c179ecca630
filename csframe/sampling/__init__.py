"""Splits and seeds."""
