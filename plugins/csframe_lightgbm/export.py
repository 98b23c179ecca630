"""Convert LightGBM's text format, which is several times quicker than its JSON, to flat trees."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.protocols import Trees

_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of decision_type; the next two are the missing type
_MISSING_NONE = 0
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything up to this size as zero


def export(text: str) -> Trees:
    """The trees of a model without linear leaves or `zero_as_missing`."""

    def field(name: str, dtype: type = np.int64) -> NDArray[Any]:
        numbers = " ".join(re.findall(f"\n{name}=(.*)", text)).strip()  # blanks would parse as -1
        return np.fromstring(numbers, dtype, sep=" ")

    decision = field("decision_type")
    missing = decision >> 2
    categorical = (decision & _CATEGORICAL) > 0
    threshold = field("threshold", float)
    near_zero = (threshold >= -_ZERO) & (threshold < _ZERO)
    moved = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    missing_left = np.where(missing == _MISSING_NONE, threshold >= 0, decision & _DEFAULT_LEFT > 0)

    # Each tree's splits come first, then its leaves, to which LightGBM links as ~leaf.
    leaves = field("num_leaves")
    splits, sizes = leaves - 1, 2 * leaves - 1
    position = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    is_split = position < np.repeat(splits, sizes)

    def spread(values: NDArray[Any], where: NDArray[np.bool_] = is_split) -> NDArray[Any]:
        nodes = np.full(len(where), -1, np.result_type(values, np.int8))
        nodes[where] = values
        return nodes

    def children(name: str) -> NDArray[Any]:
        child = field(name)
        return spread(np.where(child < 0, np.repeat(splits, splits) + ~child, child))

    width = int(field("num_tree_per_iteration")[0])
    averaged = max(1, len(sizes) // width) if "\naverage_output" in text else 1  # a random forest
    return Trees.pack(
        sizes=sizes,
        feature=spread(field("split_feature")),
        threshold=spread(np.where(near_zero, moved, threshold)),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=spread(missing_left & ~categorical),
        value=spread(field("leaf_value", float) / averaged, ~is_split),
        categories=dict(zip(np.flatnonzero(is_split)[categorical], _sets(text), strict=True)),
        outputs=np.arange(len(sizes)) % width,
        bias=np.zeros(width),
    )


def _sets(text: str) -> list[NDArray[np.intp]]:
    """The categories that go left at each categorical split, in the order of the splits."""
    sets = []
    for bounds, words in re.findall(r"\ncat_boundaries=(.*)\ncat_threshold=(.*)", text):
        bits = np.unpackbits(np.array(words.split(), "<u4").view(np.uint8), bitorder="little")
        cuts = 32 * np.array(bounds.split(), np.int64)[1:-1]
        sets += [np.flatnonzero(part) for part in np.split(bits, cuts)]
    return sets
