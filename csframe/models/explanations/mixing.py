"""Make hybrid rows, with some of the user's columns from one row and the rest from another.

Shapley values and permutation importance both need them. Rows are mixed after encoding, so a text
is never encoded again, and a column's features and costs move together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Ints
from csframe.data.rows import Rows
from csframe.data.table import is_sparse
from csframe.models.cascade import CascadeModel
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Answers, Inputs, is_texts
from csframe.utils.aliases import TableLike

Choice = Callable[[Ints, Ints], Bools]
"""Given mixed rows and columns, which broadcast: whether each cell comes from the first row."""


@dataclass(frozen=True)
class Mixer:
    """Makes hybrids of the rows of `inputs`.

    `names` are the user's columns. `sources` has an array for each part of the inputs (features,
    amounts, the user's own X and a cascade's answers), which gives each of that part's columns its
    position in `names`. A hybrid has been to the same sources as its first row.
    """

    inputs: Inputs
    names: list[Any]
    sources: list[Ints]

    @classmethod
    def of(cls, model: FittedModel, inputs: Inputs) -> "Mixer":
        schema = model.schema
        known = model.costs.known if model.costs and inputs.amounts.shape[1] else []
        names = list(dict.fromkeys([*(schema.names or range(schema.n_columns)), *known]))
        place = {name: at for at, name in enumerate(names)}
        read = (model.source.columns or names) if model.source else []
        own = (np.array([place[name] for name in part], np.int64) for part in (known, read))
        readers = model.readers if isinstance(model, CascadeModel) else []
        return cls(inputs, names, [schema.sources(), *own, *(r.schema.sources() for r in readers)])

    def mixed(self, first: Ints, second: Ints, choice: Choice) -> Inputs:
        """A row for each pair of positions in `first` and `second`."""
        features, amounts, source, *bought = (
            None if part is None else _mixed(part, sources, first, second, choice)
            for part, sources in zip(_parts(self.inputs), self.sources, strict=True)
        )
        assert amounts is not None
        answers = self.inputs.answers and Answers(self.inputs.answers.recorded[first], bought)
        rows = None if source is None else Rows(source, len(first))
        return Inputs(features, amounts, rows, answers)

    def differences(self, first: Ints, second: Ints) -> Bools:
        """For each such pair, the columns in which its two rows may differ."""
        differs = np.zeros((len(first), len(self.names)), bool)
        for part, sources in zip(_parts(self.inputs), self.sources, strict=True):
            if _is_matrix(part) and part.dtype != object:
                rows, places = (part[first] != part[second]).nonzero()
                differs[rows, sources[places]] = True
            elif part is not None:
                differs[:, sources] = True
        return differs


def stacked(top: Inputs, bottom: Inputs) -> Inputs:
    """The rows of `top` and then those of `bottom`, in the form of `top`."""
    features, amounts, source, *bought = (
        None if own is None else _stacked(own, other)
        for own, other in zip(_parts(top), _parts(bottom), strict=True)
    )
    assert amounts is not None
    answers = None
    if top.answers and bottom.answers:
        answers = Answers(np.vstack([top.answers.recorded, bottom.answers.recorded]), bought)
    return Inputs(
        features, amounts, None if source is None else Rows(source, len(amounts)), answers
    )


def _parts(inputs: Inputs) -> list[Any]:
    bought = inputs.answers.features if inputs.answers else []
    return [inputs.features, inputs.amounts, inputs.source and inputs.source.native, *bought]


def _is_matrix(part: TableLike) -> bool:
    return is_sparse(part) or (isinstance(part, np.ndarray) and part.ndim == 2)


def _stacked(top: TableLike, bottom: TableLike) -> TableLike:
    if is_texts(top):
        return [*top, *bottom]
    if is_sparse(top):
        from scipy import sparse

        return sparse.vstack([top, sparse.csr_matrix(bottom)], format="csr", dtype=top.dtype)
    if isinstance(top, pl.DataFrame):
        return pl.concat([top, bottom], how="vertical_relaxed")
    if hasattr(top, "iloc"):
        import pandas as pd

        categories = [name for name in top if isinstance(top[name].dtype, pd.CategoricalDtype)]
        return pd.concat([top, bottom]).astype(dict.fromkeys(categories, "category"))
    top, bottom = (np.asarray(X.toarray() if is_sparse(X) else X) for X in (top, bottom))
    return np.concatenate([top, bottom], dtype=top.dtype if top.dtype.kind == "f" else None)


def _mixed(part: TableLike, sources: Ints, first: Ints, second: Ints, choice: Choice) -> TableLike:
    rows = np.arange(len(first))
    if is_sparse(part):
        halves = part.tocsr()[first], part.tocsr()[second]
        for half, wanted in zip(halves, (True, False), strict=True):
            chosen = choice(np.repeat(rows, np.diff(half.indptr)), sources[half.indices])
            half.data[chosen != wanted] = 0
        return halves[0] + halves[1]
    if _is_matrix(part):
        return np.where(choice(rows[:, None], sources), part[first], part[second])
    picks = [np.where(choice(rows, column), first, second) for column in sources]
    if is_texts(part):
        return Rows(part, len(part))[picks[0]].native
    columns = zip(part.columns, picks, strict=True)
    if isinstance(part, pl.DataFrame):
        return pl.DataFrame([part[name].gather(own) for name, own in columns])
    return type(part)({name: part[name].iloc[own].reset_index(drop=True) for name, own in columns})
