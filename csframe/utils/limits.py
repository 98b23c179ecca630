"""Sizes past which csframe refuses at once. docs/limits.md gives the reasons."""

CLASSES = 1_000
PAIRS = 20_000
CATEGORIES = 250
COLUMNS = 20_000
CELL_LENGTH = 100_000
EXPRESSION_LENGTH = 1_000
UNPACKED_BYTES = 8 * 2**30
MANIFEST_BYTES = 256 * 2**20
