"""The methods that csframe ships. Each is a `Trainer`, as a stranger's would be."""
