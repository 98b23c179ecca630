"""Split many rows into blocks, to bound the memory that one step takes."""


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    """Slices of at most `block_rows` rows each, which together cover `n_rows` rows in order.

    A `block_rows` below 1 counts as 1, so it may be a budget of cells divided by a width. No rows
    give one empty slice, so that there is always a result to concatenate.

    Examples:
        >>> [(block.start, block.stop) for block in row_blocks(5, 2)]
        [(0, 2), (2, 4), (4, 5)]
    """
    step = max(1, block_rows)
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(1, n_rows), step)]
