"""What a saved model, learner or project shows through public names, as plain JSON values."""

import io
import json
import urllib.parse
import urllib.request
from contextlib import redirect_stdout

import numpy as np
import polars as pl

from csframe.cli import main

OUTPUTS = ["predict", "decision_function", "predict_proba", "expected_cost"]
FITTED = ["classes_", "actions_", "columns_", "best_params_", "surcharges_", "leaderboard_"]
STATUS = ["rows", "labeled", "pending", "skipped", "disputed", "spent", "budget", "left", "horizon"]
EXPLAINED_ROWS = 2
TOLD_AT_NS = 10**18  # a project knows a sheet that it was told by its content and its time


def plain(value):
    return json.loads(json.dumps(value, default=lambda array: np.asarray(array).tolist()))


def command(line):
    """Run a command in this process, and give what it printed."""
    with redirect_stdout(io.StringIO()) as printed:
        try:
            main(line.split())
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"failed: csframe {line}") from None
    return printed.getvalue()


def request(address, **form):
    """The text of a page on our own loopback server, which no proxy must see."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(address, urllib.parse.urlencode(form).encode() or None, timeout=120) as reply:
        return reply.read().decode()


def table(source):
    return pl.read_csv(source, infer_schema=False)


def decisions(model, rows):
    """The model's outputs for these rows, and its fitted attributes."""
    seen = {name: getattr(model, name)(rows) for name in OUTPUTS if hasattr(model, name)}
    seen |= {name: getattr(model, name) for name in FITTED if hasattr(model, name)}
    settings = (model.get_params(deep=False) | {"cost_matrix": None}).items()  # saved as an object
    seen["settings"] = {name: v for name, v in settings if isinstance(v, str | int | float | dict)}
    return plain(seen)


def explanations(model, rows):
    why = model.explain(rows[:EXPLAINED_ROWS]).to_dicts()
    return plain([w | {"reasons": {r["column"]: r["effect"] for r in w["reasons"]}} for w in why])


def spending(labelers):
    """Accuracy is left out: it is an estimate, which may be improved."""
    return {
        name: {key: value for key, value in own.items() if key != "accuracy"}
        for name, own in labelers.items()
    }


def books(learner):
    return plain(
        {
            "spent": learner.spent_,
            "pending": sorted(learner.pending_),
            "labelers": spending(learner.labelers_),
            "history": learner.history_,
            "budget": learner.budget,
            "horizon": learner.horizon,
        }
    )


def status(project):
    return json.loads(command(f"label status {project} --json"))


def project_books(project):
    state = status(project)
    return {name: state[name] for name in [*STATUS, "audit"]} | {
        "labelers": spending(state["labelers"]),
        "answers": table(command(f"label export {project} --answers").encode()).to_dicts(),
    }


def project_labels(project):
    labels = table(command(f"label export {project}").encode())
    return dict(labels.select("id", "label").iter_rows())
