"""The result of `monitor`, and its page."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import polars as pl

from csframe.studies.drift.columns import MAX_COLUMNS
from csframe.studies.drift.periods import Alarm, Period
from csframe.studies.ordering import reading_order, user_order
from csframe.studies.policy import Policy
from csframe.studies.reports import plots
from csframe.studies.reports.base import Result, frame
from csframe.studies.reports.caveats import is_overrun
from csframe.studies.reports.page import Grid, Highlight, Page, Plot, Section
from csframe.studies.reports.provenance import cost_content, cost_section, spelled
from csframe.studies.reports.words import (
    Money,
    counted,
    first_of,
    percent,
    quoted,
    sentences,
    series,
    three_digits,
)
from csframe.utils.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PERIODS_SHOWN = 60
_MAX_SHIFTS_SHOWN = 30
_MAX_ACTIONS_SHOWN = 4
_MAX_REASONS_NAMED = 3
_MIN_ROWS_TO_SHOW_DRIFT = 100


class Monitoring(Result):
    """A row for each period, in order. `alarm` says whether any of them raised one.

    A row has `period`, `rows`, the model's `expected_cost` of a decision, the real `mean_cost` of
    the `labeled` rows, the `drifted` columns, `alarm`, its `reasons` in words, and each action's
    share as `share_<action>`. A cost is null where it is not known. `reference` has the same
    figures for the reference rows, and `warnings` says why the result may mislead.
    """

    def __init__(
        self, reference: Period, periods: Sequence[Period], policy: Policy, *, seen: float
    ) -> None:
        self._reference, self._periods, self._policy = reference, periods, policy
        self._order = user_order(None, None, policy.model)
        self.rows = [_row(period) for period in periods]
        self.reference = _row(reference)
        self.alarm = any(period.alarm for period in periods)
        self.warnings = list(self._caveats(seen))

    def table(self) -> pl.DataFrame:
        """The rows as a polars frame; its `to_pandas()` gives a pandas one."""
        costs = dict.fromkeys(("expected_cost", "mean_cost"), pl.Float64())
        texts = dict.fromkeys(("drifted", "reasons"), pl.List(pl.String))
        return pl.DataFrame(self.rows, schema_overrides=costs | texts)

    @property
    def shifts(self) -> pl.DataFrame | None:
        """A line for each drifted `column` of each `period`, or None if there are none.

        `changed` is the share of the reference's decisions that its drift alone would change,
        `cost_change` what it adds to the expected cost, and `description` what has changed.
        """
        return frame(self._shift_rows)

    def plot(self, name: str = "cost") -> "Figure":
        """The `cost`, or the actions' `shares`, by period. Periods with an alarm are shaded."""
        if name not in ("cost", "shares"):
            raise InputError(unknown("plot", name, ("cost", "shares")))
        return self._plot(name if self._costs else "shares", Money())

    def _plot(self, name: str, money: Money) -> "Figure":
        periods = [self._reference, *self._periods]
        names, alarms = [one.name for one in periods], [one.alarm for one in periods]
        if name == "cost":
            return plots.periods(names, self._costs, alarms, money)
        shares = {action: [one.shares[action] for one in periods] for action in self._actions}
        return plots.periods(names, shares, alarms, None)

    @property
    def _costs(self) -> dict[str, list[float | None]]:
        """The costs that are known for any period, from the reference on."""
        periods = [self._reference, *self._periods]
        lines = {
            "expected": [one.expected_cost for one in periods],
            "real": [one.mean_cost for one in periods],
        }
        return {name: own for name, own in lines.items() if set(own) != {None}}

    @property
    def _actions(self) -> list[Any]:
        """The actions that are shown: all of a few, or those whose shares moved the most."""
        usual = self._reference.shares
        moved = {a: max(abs(one.shares[a] - usual[a]) for one in self._periods) for a in usual}
        shown = sorted(usual, key=lambda action: -moved[action])[:_MAX_ACTIONS_SHOWN]
        return [shown[at] for at in reading_order(shown, self._order)]

    @property
    def _shift_rows(self) -> list[dict[str, Any]]:
        return [{"period": own.name} | asdict(one) for own in self._periods for one in own.shifts]

    def _caveats(self, seen: float) -> Iterator[str]:
        if seen:
            yield (
                f"the model has seen {percent(seen)} of the reference rows in training, and is"
                " surer of those than of new rows, which may raise false alarms; use other rows"
            )
        if (count := len(self._policy.model.schema.features)) > MAX_COLUMNS:
            yield f"the model reads {count:,} columns, and none is watched beyond {MAX_COLUMNS:,}"
        for action, limit in (self._policy.capacity or {}).items():
            over = [one for one in self._periods if is_overrun(one.shares[action], limit, one.rows)]
            for worst in sorted(over, key=lambda one: one.shares[action])[-1:]:
                yield (
                    f"in {_called(worst.name)} the model gave {action!r} to"
                    f" {percent(worst.shares[action])} of the rows, though there is room for only"
                    f" {percent(limit)}; its cost is lower than the capacity allows"
                )

    def _grids(self) -> list[Grid]:
        names = ("period", "rows", "expected_cost", "mean_cost", "drifted", "alarm")
        return [Grid.of([{name: row[name] for name in names} for row in self.rows])]

    def _content(self) -> dict[str, Any]:
        return {
            "alarm": self.alarm,
            "periods": self.rows,
            "reference": self.reference,
            "shifts": self._shift_rows,
            "warnings": self.warnings,
            "model": self._policy.facts(),
            "costs": cost_content(self._policy.model.costs),
            "version": version("csframe"),
        }

    def _page(self, data: str | None, money: Money) -> Page:
        periods, alarmed = self._periods, [one for one in self._periods if one.alarm]
        about = {
            "data": data or "passed from Python",
            "rows": f"{sum(one.rows for one in periods):,}",
            "reference rows": f"{self._reference.rows:,}",
        }
        sections = [self._by_period(money), self._columns(money), self._shares()]
        return Page(
            f"Does the model still work on {data or 'the new rows'}?",
            self._verdict(money),
            [
                Highlight(f"{len(alarmed):,} of {len(periods):,}", "periods raised an alarm"),
                *self._latest_costs(money),
            ],
            [*sections, cost_section(self._policy.model.costs, money, self._order)],
            "An alarm needs a change that is beyond the reference's own variation, and large enough"
            " to matter. Without labels, a change in what the columns mean cannot be seen.",
            self.warnings,
            doubtful=bool(self.warnings),
            provenance=about | spelled(self._policy.facts()),
            money=money,
            alarming=self.alarm,
        )

    def _verdict(self, money: Money) -> str:
        periods, alarmed = self._periods, [one for one in self._periods if one.alarm]
        if not alarmed:
            small = sum(one.rows < _MIN_ROWS_TO_SHOW_DRIFT for one in periods)
            return sentences(
                "No alarm: the model behaves as it did on the reference rows.",
                "" if any(one.labeled for one in periods) else "No labels have come to confirm it.",
                f"With under {_MIN_ROWS_TO_SHOW_DRIFT} rows, {counted(small, 'period')} could show"
                " only a very large change."
                if small
                else "",
            )
        last = alarmed[-1]
        reasons = _reasons(last, money)
        more = len(reasons) - _MAX_REASONS_NAMED
        named = "; ".join(
            [*reasons[:_MAX_REASONS_NAMED], f"and {more} more"] if more > 0 else reasons
        )
        if len(periods) == 1:
            return f"Alarm: {named}."
        return sentences(
            f"Alarm in {_called(last.name)}: {named}.",
            f"{len(alarmed):,} periods have one, the first being {_called(alarmed[0].name)}."
            if len(alarmed) > 1
            else "",
            "" if periods[-1].alarm else f"The last period, {periods[-1].name}, has none.",
        )

    def _latest_costs(self, money: Money) -> Iterator[Highlight]:
        """The expected and the real cost, each in the last period that has one."""
        for name, (usual, *costs) in self._costs.items():
            known = [(at, cost) for at, cost in enumerate(costs) if cost is not None]
            for at, cost in known[-1:]:
                when = f" in {_called(self._periods[at].name)}" if len(costs) > 1 else ""
                detail = "" if usual is None else f"{money(usual)} in the reference"
                yield Highlight(money(cost), f"{name} cost of a decision{when}", detail)

    def _by_period(self, money: Money) -> Section:
        shown = self._periods[-_MAX_PERIODS_SHOWN:]
        lines = [
            (
                *(one.name, series(_causes(one)) if one.alarm else "", one.rows),
                *(_rounded(one.expected_cost), one.labeled, _rounded(one.mean_cost)),
            )
            for one in (self._reference, *shown)
        ]
        header = ("period", "alarm", "rows", money.heading("expected cost"), "labeled")
        chart = Plot("The cost by period", partial(self._plot, "cost", money))
        return Section(
            "What did a decision cost in each period?",
            plots=[chart] if self._costs and len(self._periods) > 1 else [],
            grids=[Grid((*header, money.heading("real cost")), lines, names=2)],
            note=sentences(
                "The expected cost is the model's own estimate, and needs no labels. The real cost"
                " is of the labeled rows, which need not be like the rest.",
                first_of(len(shown), len(self._periods), "last"),
            ),
        )

    def _columns(self, money: Money) -> Section:
        title, rows = "Which columns have drifted?", self._shift_rows
        if not rows:
            return Section(title, "None has, in a way that moves the decisions.")
        top = max(rows, key=lambda row: row["changed"])
        cause = top["description"].removesuffix(": a changed unit?")
        latest = [(own.name, one) for own in reversed(self._periods) for one in own.shifts]
        lines = [
            (name, one.column, one.description, percent(one.changed), _rounded(one.cost_change))
            for name, one in latest[:_MAX_SHIFTS_SHOWN]
        ]
        header = ("period", "column", "what changed", "decisions moved")
        return Section(
            title,
            f"{quoted(top['column'])} moves the most decisions, {percent(top['changed'])} of them"
            f" ({_called(top['period'])}): {cause}.",
            grids=[Grid((*header, money.heading("expected cost added")), lines, names=3)],
            note=sentences(
                "Each column's drift was applied to the reference rows by itself, and the decisions"
                " that changed were counted.",
                first_of(len(lines), len(rows), "latest"),
            ),
        )

    def _shares(self) -> Section:
        actions, shown = self._actions, self._periods[-_MAX_PERIODS_SHOWN:]
        lines = [
            (one.name, *(percent(one.shares[action]) for action in actions))
            for one in (self._reference, *shown)
        ]
        chart = Plot("The share of each decision", partial(self._plot, "shares", Money()))
        return Section(
            "Which decisions were made?",
            plots=[chart] if len(self._periods) > 1 else [],
            grids=[Grid(("period", *map(str, actions)), lines)],
            note=first_of(len(actions), len(self._reference.shares), "most changed"),
        )


def _row(period: Period) -> dict[str, Any]:
    return {
        "period": period.name,
        "rows": period.rows,
        "expected_cost": period.expected_cost,
        "mean_cost": period.mean_cost,
        "drifted": [shift.column for shift in period.shifts],
        "alarm": period.alarm,
        "labeled": period.labeled,
        "reasons": _reasons(period, Money()),
    } | {f"share_{action}": share for action, share in period.shares.items()}


def _reasons(period: Period, money: Money) -> list[str]:
    """Why the period raised an alarm. Columns come first, since they are the likely cause."""
    columns = [f"{quoted(one.column)} has drifted ({one.description})" for one in period.shifts]
    return [*columns, *(_reason(alarm, money) for alarm in period.alarms)]


def _reason(alarm: Alarm, money: Money) -> str:
    if alarm.kind == "share":
        share, usual = percent(alarm.value), percent(alarm.usual)
        return f"{quoted(alarm.action)} went to {share} of the rows, against {usual}"
    value, usual = money(alarm.value), money(alarm.usual)
    if alarm.kind == "real cost":
        return f"the real cost was {value}, where those rows should have cost {usual}"
    return f"the {alarm.kind} was {value}, against {usual}"


def _causes(period: Period) -> list[str]:
    """The reasons in a word or two each, for a table."""
    kinds = ("shares" if alarm.kind == "share" else alarm.kind for alarm in period.alarms)
    columns = [quoted(shift.column) for shift in period.shifts]
    if len(columns) > _MAX_REASONS_NAMED:
        columns = [columns[0], f"{len(columns) - 1} more columns"]
    return [*columns, *dict.fromkeys(kinds)]


def _called(period: str) -> str:
    """A period's name in a sentence, where a bare 4 would not read as one."""
    return f"period {period}" if period.isdecimal() else period


def _rounded(cost: float | None) -> float | None:
    return None if cost is None else three_digits(cost)
