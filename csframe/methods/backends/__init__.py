"""How csframe calls backends and estimators: their settings, guards and model wrappers."""
