"""The fitted model, which predicts and explains without scikit-learn."""
