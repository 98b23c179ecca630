"""The probability estimators that work on any backend."""
