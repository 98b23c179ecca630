"""What a set of decisions cost, and where the cost fell."""

from typing import Any

from csframe.scoring.keywords import scored
from csframe.studies.decided import DecidedRows


class Evaluation:
    @classmethod
    def of(cls, y: Any, predicted: Any, **costs: Any) -> DecidedRows:
        rows, [made] = scored(y, [predicted], **costs)
        return DecidedRows(**vars(rows), decisions=made, n_rows=len(made))
