"""The host's side of backends and estimators: settings, guards and wrappers."""
