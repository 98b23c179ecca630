"""Turn the argument `monotone` into monotonic constraints on features.

The final probabilities keep the constraints exactly. Each member of an ensemble is fitted under
them, calibration gives no member a negative weight, and priors multiply the odds by a constant.
"""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from csframe.data.columns.schema import Schema
from csframe.utils.errors import InputError, listing, unknown


def monotone_signs(monotone: object, schema: Schema, classes: NDArray[Any]) -> dict[int, int]:
    """For each constrained feature, 1 if the second class's probability never falls with it, or -1.

    `monotone` maps columns of X to the class whose probability never falls as they rise.
    """
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise InputError(
            "monotone must be a dict from a column to the class whose probability never falls as it"
            f" rises, such as {{'debt': 'default'}}, not {monotone!r}"
        )
    labels, kinds = classes.tolist(), schema.kinds
    if monotone and len(labels) != 2:
        raise InputError(
            f"monotone needs two classes, and there are {len(labels)}: {listing(labels)}"
        )
    features = {name: place.start for name, _, place in schema.inputs} if monotone else {}
    signs = {}
    for name, label in monotone.items():
        if name not in kinds:
            raise InputError(f"monotone names an {unknown('column', name, kinds, 'X has')}")
        if label not in labels:
            raise InputError(f"monotone gives {name!r} an {unknown('class', label, labels)}")
        if name not in features:  # the model ignores the column, so nothing falls with it
            continue
        if kinds[name] != "number":
            raise InputError(
                f"monotone needs a column of numbers, and {name!r} is read as a {kinds[name]};"
                f" convert it, or pass columns={{{name!r}: 'number'}} if it holds numbers"
            )
        signs[features[name]] = 1 if label == labels[1] else -1
    return signs
