"""Select and fit a model, behind scikit-learn's estimator interface."""
