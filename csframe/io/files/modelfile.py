"""A saved model as the command line uses it: matched to the columns of a data file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.costs.matrix import CostMatrix
from csframe.data.columns import released
from csframe.data.columns.spelling import match
from csframe.data.table import Table
from csframe.io.files.costs import read_costs
from csframe.io.files.reader import DataFile
from csframe.io.storage import archive
from csframe.models.cascade import CascadeModel
from csframe.models.fitted import FittedModel
from csframe.utils.errors import InputError, unknown


def save_model(model: object, path: Path, target: str) -> None:
    """Save a model with the name of its target column, which `csframe evaluate` then knows."""
    archive.write(model, path, {"target": target})


@dataclass(frozen=True)
class ModelFile:
    """A model loaded from `path`.

    `target` is the name of its label column, or None if it was saved from Python. `matrix` holds
    the costs that the user gave in place of the model's own, if any.
    """

    path: Path
    fitted: FittedModel
    target: str | None
    matrix: CostMatrix | None = None

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        """Load the model, which must have been fitted on named columns."""
        fitted, about = archive.read_fitted(path)
        names = fitted.schema.names if isinstance(fitted, FittedModel) else None
        if not all(isinstance(name, str) for name in names or [0]):
            raise InputError(
                f"{path} was not fitted on named columns, so a file's cannot be matched to it; fit"
                " it on a data frame, or use it from Python"
            )
        if "kinds" in about:  # format 1
            fitted = replace(fitted, schema=released.with_kinds(fitted.schema, about["kinds"]))
        return cls(path, fitted, about.get("target"))

    @property
    def actions(self) -> list[Any]:
        return list(self.matrix.actions or ()) if self.matrix else self.fitted.actions.tolist()

    @property
    def choices(self) -> list[Any]:
        """The actions, and a cascade's "ask NAME" for each source."""
        return [*self.actions, *(source.request for source in self.fitted.sources)]

    def with_costs(
        self, path: Path, *, encoding: str | None = None, decimal: str | None = None
    ) -> "ModelFile":
        """The model with the cost table in `path`.

        The table's cost columns count as known at decision time, except the model's own outcomes.
        """
        written = read_costs(path, encoding=encoding, decimal=decimal)
        classes = self.fitted.classes.tolist()
        names = [*classes, *self.fitted.actions.tolist()]
        for label in written.labels or ():
            if _match_label(label, classes) not in classes:
                raise InputError(f"{path}: {unknown('class', label, classes, 'The model has')}")
        cells = {
            _match_label(label, classes): {
                _match_label(a, names): written[label, a] for a in written.actions or ()
            }
            for label in written.labels or ()
        }
        outcomes = self.fitted.costs.outcomes if self.fitted.costs else []
        known = [name for name in written.columns if match(name, outcomes) is None]
        actions = [_match_label(action, names) for action in written.actions or ()]
        return replace(self, matrix=CostMatrix(cells, actions=actions, known=known))

    def inputs(self, file: DataFile, *, scoring: bool = False) -> dict[str, str]:
        """Map each column that the model reads to the file's name for it.

        `scoring` adds the outcome columns, which are needed only to compute the cost paid. A
        source's columns may all be absent, if it has not been asked.
        """
        names = [name for name, _, _ in self.fitted.schema.inputs]
        if isinstance(self.fitted, CascadeModel):
            names += self.fitted.columns_for(lambda name: file.lookup(str(name)) is not None)
        if self.matrix is not None:
            names += self.matrix.columns if scoring else self.matrix.known
        elif (costs := self.fitted.costs) is not None:
            names += costs.terms if scoring else costs.known
        return {name: file.find(name, "a column is missing") for name in names}

    def labeled(
        self, file: DataFile, target: str | None = None, weight: str | None = None
    ) -> tuple[Table, NDArray[Any], Floats | None]:
        """X, y and the weights, for scoring the model."""
        if (target := target or self.target) is None:
            raise InputError(f"{self.path} does not name its target column; give --target")
        if self.fitted.costs is None and self.matrix is None:
            raise InputError(f"{self.path} was fitted on per-row costs; give a table with --costs")
        target, inputs = file.find(target, "the target"), self.inputs(file, scoring=True)
        weight, rows = weight and file.find(weight, "--weight"), file.read()
        weights = rows.amounts(weight) if weight else None
        return rows.table(inputs), rows.labels(target, self.fitted.classes.tolist()), weights


def _match_label(name: str, labels: Sequence[Any]) -> Any:
    """The model's label that `name` matches, in its original type; or else `name` itself."""
    spelt = {str(label): label for label in labels}
    return spelt.get(match(name, list(spelt)) or name, name)
