"""What a column means: one file for each kind, and the schema that turns them into features."""
