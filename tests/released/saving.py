"""Have the installed csframe save models, learners and a project, on generated rows.

record.py runs this once for each release. Extend it when a release saves something new.
"""

import datetime as dt
import json
import math
import os
import re
import shutil
import warnings
from contextlib import chdir
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from labeling_support import desk_of, eventually, served
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from tables import everything

import csframe
from released import FIXTURES, observing, register_plugins
from released.observing import command, request, table

CLASSES = ["bad", "fair", "good"]
COSTS = {
    "bad": {"bad": 0, "fair": 2, "good": 9},
    "fair": {"bad": 1, "fair": 0, "good": 2},
    "good": {"bad": 4, "fair": 1, "good": 0},
}
LENDING = {
    "bad": {"lend": "0.05 * amount", "refuse": 0, "review": 1.5},
    "fair": {"lend": 2, "refuse": 2, "review": 1.5},
    "good": {"lend": 0, "refuse": "0.02 * amount + 2", "review": 1.5},
}
PLAIN = ["score", "amount", "city", "member"]
TREES = {"n_estimators": 6}
WORDS = ["late unpaid angry", "maybe later unsure", "paid thanks early"]


def generated(n_rows, seed):
    """Rows with each kind of column, and their labels."""
    rng = np.random.default_rng(seed)
    k = rng.integers(3, size=n_rows)

    def near(share=0.7):
        return np.where(rng.random(n_rows) < share, k, rng.integers(3, size=n_rows))

    score = (k + rng.normal(scale=0.5, size=n_rows)).round(2)
    amount = rng.integers(20, 200, n_rows) + 0.5
    rows = pl.DataFrame(
        {
            "score": pl.Series(np.where(rng.random(n_rows) < 0.05, np.nan, score)).fill_nan(None),
            "amount": amount,
            "city": np.array(["Köln", "Lyon", "Oslo"])[near()],
            "member": near() == 2,
            "size": pl.Series(np.array(["S", "M", "L"])[near()], dtype=pl.Enum(["S", "M", "L"])),
            "opened": [
                dt.datetime(2024, 1 + 4 * int(j), 1 + at % 28, at % 24)
                for at, j in enumerate(near())
            ],
            "due": [f"{13 + at % 15}/{1 + 3 * j:02}/2024" for at, j in enumerate(near())],
            "waited": [dt.timedelta(minutes=40 * int(j) + at % 30) for at, j in enumerate(near())],
            "paid": [f"${1000 * (j + 1) + at:,}.50" for at, j in enumerate(near())],
            "note": [
                f"the client wrote {' '.join(rng.choice(WORDS[j].split(), 3))}" for j in near()
            ],
            "place": (k[:, None] + rng.normal(size=(n_rows, 3))).round(2).tolist(),
            "shop": [f"s{3 * int(rng.integers(130)) + j}" for j in near(0.9)],
            "loss": (rng.uniform(0.06, 0.08, n_rows) * amount * (k == 0)).round(1),
            "fee": rng.integers(1, 4, n_rows) / 2,
        }
    )  # fmt: skip
    return rows, np.array(CLASSES)[k]


def models(rows, y):
    """Fitted classifiers by name: every method, backend and estimator, and each form of costs."""

    def fitted(method, backend=None, columns_read=PLAIN, fit=(), n_rows=150, **settings):
        if backend in ("lightgbm", "xgboost", "sklearn", "extra-trees"):
            settings.setdefault("backend_params", TREES)
        settings = {"cost_matrix": COSTS, "tune": False, "cv": 2, "random_state": 0} | settings
        model = csframe.build(method, backend=backend, **settings)
        return model.fit(rows[:n_rows].select(columns_read), y[:n_rows], **dict(fit))

    pairs = {
        "csovo": "lightgbm", "wap": "svm", "ovo": "xgboost", "csova": "sklearn",
        "filter-tree": "logistic", "mixture": "extra-trees", "regression": "xgboost",
    }  # fmt: skip
    for method, backend in pairs.items():
        yield f"{method}-{backend}", fitted(method, backend)
    for backend, linear in (
        ("lightgbm", {"linear_tree": True}),
        ("xgboost", {"booster": "gblinear"}),
    ):
        params = TREES | linear  # these are kept in the booster's own format
        yield (
            f"{backend}-linear",
            fitted("csovo", backend, ["score", "amount"], backend_params=params),
        )
    yield "csovo-tuned", fitted("csovo", "logistic", tune=True, cv=StratifiedKFold(2))
    four = np.where(rows["member"][:150], "member", y[:150])
    blended = csframe.build("csovo", backend_params=TREES, random_state=0)
    yield "csovo-four-classes", blended.fit(rows[:150].select(PLAIN), four)
    rare = (y == "bad") & (np.cumsum(y == "bad") <= 5)  # few dear rows, so models are averaged
    dear = {"cost_matrix": [[0, 1], [99, 0]], "backend": "logistic", "tune": False}
    yield "rare", csframe.build("mixture", random_state=0, **dear).fit(rows.select(PLAIN), rare)
    yield "auto", fitted("auto", "lightgbm", tune=True)

    for name in ("kernel", "blend", "random-forest", "bagged-pet", "confidence"):
        params = None if name == "kernel" else TREES
        yield f"bayes-{name}", fitted("bayes", estimator=name, estimator_params=params)
    bag = {"estimator": "bagged", "estimator_params": {"n_estimators": 2}}
    yield "bayes-bagged", fitted("bayes", "logistic", **bag)

    every = [name for name in rows.columns if name != "loss"]
    kinds = {"fee": "ignore", "shop": "category", "note": "text"}
    wide = {"n_rows": len(y), "columns": kinds, "encoder_params": {"max_features": 40}}
    for backend in ("lightgbm", "logistic"):
        yield f"columns-{backend}", fitted("csovo", backend, every, **wide)

    lending = csframe.CostMatrix(LENDING, known=["amount"])
    priors = {"bad": 0.1, "fair": 0.3, "good": 0.6}
    limited = {"cost_matrix": lending, "capacity": {"review": 0.1}}
    yield "capacity-priors", fitted("bayes", "lightgbm", priors=priors, **limited)
    yield "capacity-regression", fitted("regression", "logistic", **limited)
    yield "priors-csovo", fitted("csovo", "logistic", priors=priors)
    outcome = COSTS | {"bad": {"bad": 0, "fair": 2, "good": "loss"}}
    yield "outcome", fitted("bayes", "logistic", [*PLAIN, "loss"], cost_matrix=outcome)
    by_row = np.array([list(COSTS[label].values()) for label in y[:150]])
    by_row = by_row * rows[:150, ["fee"]].to_numpy()
    fit = {"costs": by_row, "sample_weight": 1 + np.arange(150) % 3}
    yield "row-costs", fitted("auto", "logistic", fit=fit, cost_matrix=None, tune=True)

    yield "own-estimator", fitted("csovo", GaussianNB())
    picked = make_column_transformer(("passthrough", ["amount", "member"]))
    own = make_pipeline(picked, LogisticRegression()).fit(rows[150:].select(PLAIN), y[150:])
    yield "own-frozen", fitted("bayes", FrozenEstimator(own))
    register_plugins("a91cfee")  # last, since `auto` would try their methods
    yield "plugin-method", fitted("v2-scores", "v2-stumps")
    yield "plugin-estimator", fitted("bayes", "v2-ridge", estimator="v2-on-backend")
    yield "plugin-encoder", fitted("csovo", "v2-ridge", ["note"], encoder="v2-letters")


def learners(rows, y):
    """Learners with one labeler, whose predictions must stay as they are."""

    def started(columns=PLAIN, labels=30, holdout=None, **settings):
        settings = {"cost_matrix": COSTS, "horizon": 1e6, "random_state": 0} | settings
        known = [*y[:labels].tolist(), *[None] * (80 - labels)]
        learner = csframe.build("active-csl", **settings)
        learner.fit(rows[:80].select(columns), known, holdout=holdout)
        if labels:
            asked = learner.query(6).rows
            learner.teach(asked[:4], y[asked[:4]], paid=[1, 2, 0.5, 3])
        return learner

    small = {"estimator": "random-forest", "estimator_params": TREES}
    yield "learner-empty", started(labels=0, labeling_cost=np.arange(80) / 10)
    yield "learner-text", started(["note"], encoder_params={"max_features": 40}, budget=50)
    priced = {"labeling_cost": "column", "labeling_cost_params": {"column": "fee"}}
    yield "learner-column", started([*PLAIN, "fee"], rule="margin", **priced, **small)
    uniform = {"labeling_cost": "uniform", "labeling_cost_params": {"price": 3}}
    yield "learner-random", started(rule="random", horizon=math.inf, **uniform, **small)
    yield "learner-cheapest", started(rule="cheapest", labeling_cost=lambda X: X["amount"], **small)
    held = (rows[80:100].select(PLAIN), y[80:100])
    yield "learner-retrain", started(labels=66, rule="retrain", holdout=held, **small)
    yield "learner-learned", started(labeling_cost="learned", rule="expected-cost", **small)
    lending = csframe.CostMatrix(LENDING, known=["amount"])
    yield "learner-boundary", started(labeling_cost="boundary", cost_matrix=lending, **small)
    parts = {"estimator": "v2-centroids", "labeling_cost": "v2-by-doubt", "rule": "v2-risk"}
    yield "learner-plugins", started(**parts)


def other(label):
    return CLASSES[CLASSES.index(label) - 1]


def team(rows, y):
    """A learner with three labelers, and what they did."""
    prices = {"ann": 4, "bob": 1, "cy": 2}
    learner = csframe.build(
        "active-csl", cost_matrix=COSTS, labeling_cost=prices, horizon=1e6, budget=900,
        estimator="random-forest", estimator_params=TREES, random_state=0,
    ).fit(rows[:120].select(PLAIN), [*y[:9].tolist(), *[None] * 111])  # fmt: skip
    learner.add(rows[120:140].select(PLAIN))
    answers = {}

    def teach(name, asked, wrong=0, **paid):
        labels = [other(y[row]) if at < wrong else str(y[row]) for at, row in enumerate(asked)]
        learner.teach(asked, labels, labeler=name, **paid)
        answers.update({(int(row), name): label for row, label in zip(asked, labels, strict=True)})

    first = learner.query(14, labeler="ann").rows
    teach("ann", first)
    teach("bob", first[:10], wrong=4)
    teach("cy", first[2:6], paid=[2.5, 3, 0, 1.25])
    teach("bob", first[3:4])  # a correction
    learner.teach(first[:1], [other(other(y[first[0]]))])  # a ruling against both
    audit = learner.audit(36, labeler="ann").rows
    teach("ann", audit[:33])
    query = learner.query(10, labeler="cy")
    fresh = [int(row) for row in query.rows if row not in query.second]
    assert len(query.second) > 0
    learner.skip(fresh[:2])

    disputed = {int(row) for row in first[1:3]}
    out = [(int(row), "ann") for row in audit[33:]]
    out += [(int(row), "cy") for row in query.rows if row not in fresh[:2]]
    return learner, {
        "answers": [[*key, label] for key, label in answers.items()],
        "labels": [None if row in disputed else v for row, v in enumerate(learner.labels_)],
        "disputed": sorted(disputed),
        "skipped": fresh[:2],
        "out": out,
        "prices": prices,
        "truth": y[:140],
        "estimate": learner.estimate().estimate,
    }


def write_inputs(rows, y):
    ids = [f"{number:04}" for number in range(len(y))]
    data = rows.select(*PLAIN, "due", "note", "fee").with_columns(id=pl.Series(ids), label=y)
    pl.DataFrame([{"actual": k} | row for k, row in COSTS.items()]).write_csv("costs.csv")
    return data


def project(rows, y, folder):
    """A project in mid-run, with its sheets, and what its owner knows of it."""
    data = write_inputs(rows, y)[:140]
    truth = dict(data.select("id", "label").iter_rows())
    pool = data.with_columns(label=pl.when(pl.int_range(pl.len()) < 9).then("label"))
    pool[:120].write_csv("pool.csv")
    pool[120:].write_csv("more.csv")
    terms = "--price fee --horizon 1e6 --budget 900"
    command(f"label init p pool.csv --target label --costs costs.csv --id id --show note {terms}")
    command("label add p more.csv")
    command("label set p --price ann=4 --price bob=1")

    def filled(options):
        sheet = table(command(f"label ask p {options}").encode())
        return sheet.with_columns(label=pl.col("id").replace_strict(truth))

    def tell(sheet, name="sheet.csv"):
        sheet.write_csv(name)
        os.utime(name, ns=(observing.TOLD_AT_NS,) * 2)
        command(f"label tell p {name}")

    first = filled("-n 14 --labeler ann")
    tell(first, folder / "told-sheet.csv")
    tell(first[-1:].with_columns(label=pl.lit(other(first["label"][-1]))))  # a correction
    said = [other(label) if at < 3 else label for at, label in enumerate(first["label"][:8])]
    tell(first[:8].with_columns(labeler=pl.lit("bob"), label=pl.Series(said)))
    own = filled("-n 5")
    labels = pl.Series(["skip", "skip", *own["label"][2:]])
    tell(own.with_columns(label=labels, paid=pl.Series([None, None, 7.25, 0.0, None])))
    audit = filled("-n 36 --audit --labeler ann")
    tell(audit[:33])
    audit[33:].write_csv(folder / "audit-sheet.csv")

    with served("label serve p --port 0") as (_, address):
        origin, token = address.split("/?")
        links = {}
        for name in ("cy", "gone"):
            page = request(f"{origin}/invite?{token}", name=name, price=2)
            [links[name]] = set(re.findall(r'"invitation" href="(.*?)"', page)) - {*links.values()}
        request(f"{origin}/remove?{token}", name="gone")
        request(f"{origin}/settle?row={int(first['id'][0])}&{token}", label=other(said[0]))
        link = origin + links["cy"]
        for turn in range(4):
            desk = eventually(lambda: (seen := desk_of(request(link))).row and seen)
            after = desk_of(request(link, entry=desk.entry, label=truth[desk.row]))
            if turn == 2:
                request(link, undo=after.undo)
    command("label release p --labeler cy")  # a lease would run out, and change the counts
    filled("-n 6 --labeler bob").write_csv(folder / "bob-sheet.csv")

    disputed, labels = first["id"][1:3].to_list(), observing.project_labels("p")
    seen = {
        "books": observing.project_books("p"),
        "labels": {row: label for row, label in labels.items() if row not in disputed},
        "disputed": disputed,
        "skipped": own["id"][:2].to_list(),
        "links": links,
        "truth": truth,
    } | {name: observing.status("p")[name] for name in ("cost", "history")}
    shutil.copy("p", folder / "project.sqlite")
    return seen


def by_commands(rows, y, folder):
    """A model that `fit` saved, and one that a project of many labels exported."""
    data = write_inputs(rows, y).drop("fee", "note", "id")
    data[:320].write_csv("all.csv")
    common = "all.csv --target label --costs costs.csv"
    command(f"fit {common} --method bayes --backend logistic -o fit.model")
    command(f"label init full {common}")
    command("label export full --model exported.model")
    data[320:340].write_csv(folder / "rows.csv")
    for name in ("fit", "exported"):
        shutil.copy(f"{name}.model", folder)
        decided = command(f"predict {name}.model {folder / 'rows.csv'}")
        yield f"command {name}", {"decisions": table(decided.encode()).to_dicts()}


def shortened(number):
    return float(f"{float(number):.8g}")


def save_all(folder):
    """Write the files into `folder`, and give what the tests should expect of each."""
    (rows, y), (new, _) = generated(520, 0), generated(16, 1)
    new.write_parquet(folder / "rows.parquet")
    expected = {}

    def saved(name, model):
        with warnings.catch_warnings(record=True, action="always") as caught:
            csframe.save(model, folder / f"{name}.model")
        lists = re.findall(r"trusted=\[(.*?)\]", " ".join(str(w.message) for w in caught))
        return {"trusted": re.findall(r"[\w.]+", lists[0]) if lists else None}

    for name, model in chain(models(rows, y), learners(rows, y)):
        entry = expected[f"model {name}"] = saved(name, model)
        entry["columns"] = columns = [column for column in model.columns_ if column != "loss"]
        entry["decisions"] = observing.decisions(model, new.select(columns))
        # A model that reads the user's own X explains by other reference rows once it is loaded.
        loaded = csframe.load(folder / f"{name}.model", trusted=entry["trusted"])
        entry["explanations"] = observing.explanations(loaded, new.select(columns))
        if name.startswith("learner"):
            state = {"books": observing.books(model), "labels": model.labels_, "truth": y[:80]}
            expected[f"learner {name}"] = state
    migrated = csframe.load(FIXTURES / "v1-columns" / "python.model")
    old = pl.from_pandas(everything(16)[0])
    old.write_parquet(folder / "version-1-rows.parquet")
    expected["model migrated"] = saved("migrated", migrated) | {
        "rows": "version-1-rows.parquet",
        "columns": old.columns,
        "decisions": observing.decisions(migrated, old),
        "explanations": observing.explanations(migrated, old),
    }
    learner, done = team(rows, y)
    expected["team team"] = saved("team", learner) | done | {"books": observing.books(learner)}
    saved("migrated-command", csframe.load(FIXTURES / "v1-columns" / "command.model"))
    with TemporaryDirectory() as scratch, chdir(Path(scratch)):
        expected["project project"] = project(rows, y, folder)
        expected |= by_commands(rows, y, folder)
        shutil.copy(FIXTURES / "v1-projects" / "project.sqlite", "old")
        command(f"label export old --model {folder / 'migrated-project.model'}")
        for name, old in (
            ("command", "v1-columns/rows.csv"),
            ("project", "v1-projects/orders.csv"),
        ):
            decided = table(
                command(f"predict {folder}/migrated-{name}.model {FIXTURES / old}").encode()
            )
            expected[f"command migrated-{name}"] = {
                "rows": f"../{old}",
                "decisions": decided.to_dicts(),
            }
    return json.loads(json.dumps(observing.plain(expected)), parse_float=shortened)
