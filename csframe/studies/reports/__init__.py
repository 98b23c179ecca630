"""Results in words, for the terminal and as one self-contained HTML page."""
