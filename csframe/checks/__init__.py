"""What csframe refuses, and the words in which it does."""
