"""A fitted model, which needs no scikit-learn, and the steps that make one."""
