"""Find the plugins, and make what they offer by name."""
