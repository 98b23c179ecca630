"""A saved model, with what it takes to feed it from a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from csframe.checks.errors import InputError
from csframe.columns.schema import Schema
from csframe.costs.forms import as_matrix
from csframe.files.dataset import Columns
from csframe.files.sheet import Sheet
from csframe.files.values import Kind
from csframe.storage import archive


def save_model(model: Any, path: Path, target: str) -> None:
    """Save a model with the name of its target column, which `csframe evaluate` then knows."""
    archive.write(model, path, {"target": target})


@dataclass(frozen=True)
class ModelFile:
    """`kinds` covers the features and the cost columns. One saved from Python has no `target`."""

    model: Any
    target: str | None
    kinds: dict[str, Kind]

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        model, about = archive.read(path)
        if "kinds" in about:
            return cls(model, about["target"], about["kinds"])
        encoder = _encoder(model)
        if encoder is None or not all(isinstance(name, str) for name in encoder.names or [0]):
            raise InputError(
                f"{path} was not fitted on named columns, so a file's cannot be matched to it; fit"
                " it on a data frame, or use it from Python"
            )
        kinds: dict[str, Kind] = {
            name: "category" if at in encoder.categories else "number"
            for at, name in enumerate(encoder.names or ())
        }
        return cls(model, about.get("target"), kinds)

    def write(self, path: Path) -> None:
        archive.write(self.model, path, {"target": self.target, "kinds": self.kinds})

    def columns(self, sheet: Sheet, decimal: str | None, *, scoring: bool) -> Columns:
        """A reader of what the model needs: its features, and for scoring the outcomes too."""
        matrix, encoder = as_matrix(self.model.cost_matrix), _encoder(self.model)
        if scoring and getattr(self.model._state, "tariff", True) is None:
            raise InputError("this model was fitted on per-row costs; score it from Python")
        outcomes = matrix.outcomes if matrix is not None else ()
        unread, known = set(outcomes), {}
        if encoder is not None and encoder.names is not None:
            unread |= {encoder.names[at] for at in encoder.withheld}
            known = {encoder.names[at]: seen for at, seen in encoder.categories.items()}
        unread -= set(outcomes if scoring else ())
        kinds = {name: kind for name, kind in self.kinds.items() if name not in unread}
        return Columns(sheet, kinds, decimal, known)

    def decide(self, X: pl.DataFrame) -> dict[str, list[Any]]:
        """The output's columns."""
        decisions = self.model.predict(X)
        results = {"prediction": decisions.tolist()}
        if hasattr(self.model, "expected_cost"):
            chosen = np.searchsorted(self.model.classes_, decisions)
            costs = self.model.expected_cost(X)[np.arange(len(X)), chosen]
            results["expected_cost"] = [float(f"{cost:.6g}") for cost in costs.tolist()]
        return results


def _encoder(model: Any) -> Schema | None:
    state = getattr(model, "_state", None)
    return getattr(getattr(state, "pool", state), "encoder", None)
