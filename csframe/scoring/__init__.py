"""What decisions cost: the work behind `csframe.metrics` and every `score`."""
