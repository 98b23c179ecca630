"""The scikit-learn estimators: a thin skin over `csframe.models`."""
