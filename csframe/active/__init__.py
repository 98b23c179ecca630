"""ACTIVE-CSL: buy the labels that are worth their price, and stop when none is."""
