"""The old interface to `LabelingRun`, until its last users have moved."""

from typing import Any

from csframe.active import audit, query, status
from csframe.active.run import LabelingRun


class Buyer(LabelingRun):
    @property
    def campaign(self) -> LabelingRun:
        return self

    def query(self, n: int, labeler: Any = None) -> Any:
        return query.plan(self, n, labeler)

    def draw(self, n: int) -> Any:
        return audit.draw(self, n)

    def audit(self, n: int, labeler: Any = None) -> Any:
        return audit.plan(self, n, labeler)

    def estimate(self) -> Any:
        return audit.estimate(self)

    def status(self) -> Any:
        return status.status(self)
