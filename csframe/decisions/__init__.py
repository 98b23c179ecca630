"""From probabilities and costs to actions, under priors and capacity."""
