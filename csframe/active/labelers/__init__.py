"""A model of each labeler's mistakes, and the labels and checks that follow from it."""
