"""Column types: one module for each kind, and the schema that turns columns into features."""
