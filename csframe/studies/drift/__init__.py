"""Drift detection for `monitor`: whether a period's rows differ from the reference rows."""
