"""The one search, behind `tune`, `bayes` and `auto`: a race on held-out rows."""
