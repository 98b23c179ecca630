"""The learning algorithms. Each is a `Trainer` or an `Estimator`, just as a plugin's would be."""
