"""The cost-sensitive classifiers."""
