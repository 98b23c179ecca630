"""Input validation: any X and y are converted to plain arrays here, once."""
