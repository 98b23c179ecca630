"""What each column is, and the features that it gives."""
