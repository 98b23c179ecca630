"""Input validation: any X and y become plain arrays here, once."""
