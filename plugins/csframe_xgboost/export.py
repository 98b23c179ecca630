"""Read XGBoost's JSON format into flat trees."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray

from csframe.protocols import Trees


def export(booster: xgb.Booster, row: NDArray[np.floating[Any]]) -> Trees:
    """The trees of a booster that is a plain sum of them. `row` is any one row."""
    core = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = core["model"]["trees"]

    def field(name: str, dtype: type = np.int64) -> NDArray[Any]:
        return np.concatenate([np.array(tree[name], dtype) for tree in trees])

    sizes = [len(tree["left_children"]) for tree in trees]
    categories = {
        first + node: tree["categories"][start : start + size]
        for first, tree in zip(np.cumsum(sizes) - sizes, trees, strict=True)
        for node, start, size in zip(
            tree["categories_nodes"],
            tree["categories_segments"],
            tree["categories_sizes"],
            strict=True,
        )
    }
    # XGBoost sends the listed categories right, so those nodes are mirrored.
    mirror = field("split_type") == 1
    left, right = field("left_children"), field("right_children")
    conditions = field("split_conditions", np.float32)  # at a leaf, its value
    margin = np.ravel(booster.inplace_predict(row, predict_type="margin"))
    packed = Trees.pack(
        sizes=sizes,
        feature=field("split_indices"),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # x < t, as x <= the float below
        left=np.where(mirror, right, left),
        right=np.where(mirror, left, right),
        missing_left=field("default_left", bool) ^ mirror,
        value=conditions,
        categories=categories,
        outputs=core["model"]["tree_info"],
        bias=np.zeros(len(margin)),
        float32=True,
    )
    # How base_score is written and linked varies with the version; what it adds does not.
    return replace(packed, bias=margin - np.ravel(packed.predict(row)))
