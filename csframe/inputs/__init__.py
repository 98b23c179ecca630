"""The door: labels, frames and cost forms become plain arrays here, once."""
