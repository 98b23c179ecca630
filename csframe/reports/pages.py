"""The report of `evaluate`."""

from typing import Any

from csframe.reports import costs, plots
from csframe.reports.page import Page


def evaluation(rows: Any, source: str) -> Page:
    falls = costs.where_it_falls("Where does the cost fall?", rows, lambda: plots.confusion(rows))
    title = f"What the model's decisions cost on {source}"
    return Page(title, costs.saving_verdict(rows), costs.highlights(rows), [falls])
