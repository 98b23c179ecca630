"""The largest inputs that csframe accepts. docs/limits.md gives the reasons."""

CLASSES = 1_000
PAIRS = 20_000  # of actions, in a pairwise method
SOURCES = 32  # of a cascade
CATEGORIES = 250  # in one column
COLUMNS = 20_000
CELL_LENGTH = 100_000  # characters
EXPRESSION_LENGTH = 1_000  # characters
UNPACKED_BYTES = 8 * 2**30  # of a model file
MANIFEST_BYTES = 256 * 2**20  # of a model file's JSON
