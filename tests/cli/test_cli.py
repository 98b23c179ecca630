import csv
import io
import json
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import TimeSeriesSplit
from support import loans, quick

import csframe
from csframe.io.files import delimited

INPUTS = "data.csv --target label --costs costs.csv --drop id"
FIT = f"fit {INPUTS} --method bayes --backend logistic -o model"
COMMANDS = [
    *(
        "demo",
        "fit",
        "predict",
        "evaluate",
        "compare",
        "simulate",
        "monitor",
        "plugins",
        "label",
        "",
    ),
    *(
        f"label {name}"
        for name in ("init", "run", "ask", "tell", "status", "release", "set", "add", "export")
    ),
]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(cli, command):
    assert f"csframe {command}" in cli(f"{command} --help").out.partition("Example:")[2]


def test_fit_predict_and_evaluate_agree_with_the_library(cli):
    fitted = cli(FIT)
    assert fitted.out == ""
    assert "category, 4 values" in fitted.err
    decided = rows(cli("predict model data.csv --keep id").out)
    X, y = loans()
    model = csframe.load("model")
    assert [row["prediction"] for row in decided] == model.predict(X).tolist()
    assert float(decided[0]["expected_cost"]) == pytest.approx(
        model.expected_cost(X)[0].min(), rel=1e-5
    )
    assert decided[7]["id"] == "007"
    result = json.loads(cli("evaluate model data.csv --json").out)
    assert result["low"] < result["mean_cost"] == -model.score(X, y) < result["high"]


def test_fit_warns_of_an_id_and_of_a_leak(cli):
    frame = pd.read_csv("data.csv", dtype=str)
    frame.assign(written_off=(frame["label"] == "bad") * frame["amount"].astype(float)).to_csv(
        "data.csv", index=False
    )
    said = cli(FIT.replace("--drop id", "")).err
    assert re.findall("'(.*)' looks like an id", said) == ["id"]
    assert re.findall("'(.*)' gives the label away", said) == ["written_off"]


def test_cost_columns_known_and_not(cli):
    Path("costs.csv").write_text("actual,good,bad\ngood,0,900\nbad,0.5 * Amount,0\n")
    pd.read_csv("data.csv").drop(columns=["amount", "label"]).to_csv("new.csv", index=False)
    assert "cost outcome, not a feature" in cli(FIT).err
    assert len(rows(cli("predict model new.csv").out)) == 120
    assert json.loads(cli("evaluate model data.csv --json").out)["savings"] > 0
    cli(f"{FIT} --known amount")
    assert "'Amount'" in cli("predict model new.csv", status=2).err


def test_a_model_saved_from_python(cli):
    X, y = loans()
    model = quick("csovo").fit(X, y)
    csframe.save(model, "model")
    assert cli("predict model data.csv").out.split() == ["prediction", *model.predict(X)]
    assert json.loads(cli("evaluate model data.csv --target label --json").out)[
        "mean_cost"
    ] == -model.score(X, y)


def test_users_text_stays_text(cli):
    nasty = ["<script>alert(1)</script>$x^$", "=cmd[red]\x1b[2J"]
    for name in ("data.csv", "costs.csv"):
        Path(name).write_text(
            Path(name).read_text().replace("good", nasty[0]).replace("bad", nasty[1])
        )
    cli(FIT)
    assert {row["prediction"] for row in rows(cli("predict model data.csv").out)} == {
        nasty[0],
        f"'{nasty[1]}",
    }


def to_sheet(frame, path):
    """pandas itself would store a duration as a bare number of days."""
    book = openpyxl.Workbook()
    for row in (frame.columns, *pl.from_pandas(frame).rows()):
        book.active.append(list(row))
    book.save(path)


def stored(frame, form, name):
    """The frame in one of the forms that a user may have it in; for a file, its name."""
    if form in ("pandas", "polars"):
        return frame if form == "pandas" else pl.from_pandas(frame)
    write = {
        "csv": partial(frame.to_csv, index=False),
        "xlsx": partial(to_sheet, frame),
        "parquet": frame.to_parquet,
    }
    write[form](path := f"{name}.{form}")
    return path


def orders(seed, n_rows=150):
    """A column of each kind, with gaps and an index; the label depends on all of them."""
    rng = np.random.default_rng(seed)
    words = np.array(["card declined again", "parcel never came", 'please refund, "now"'])
    frame = pd.DataFrame(
        {
            "amount": rng.integers(8, 80_000, n_rows) / 8,
            "items": rng.integers(1, 9, n_rows),
            "member": rng.random(n_rows) < 0.5,
            "city": rng.choice(["Köln", "São Paulo", "-x", "a;b"], n_rows),
            "zip": rng.choice(["02139", "10115", "00501"], n_rows),
            "placed": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(9e3, size=n_rows), "h"),
            "wait": pd.to_timedelta(rng.integers(1, 5000, n_rows), "min"),
            "body": [f"order {n} {' and '.join(rng.choice(words, 2))}" for n in range(n_rows)],
        },
        index=rng.permutation(n_rows),
    )
    ranks = frame.drop(columns="body").rank(pct=True).to_numpy()
    risk = ranks @ rng.uniform(0.5, 1, 7) + frame["body"].str.contains("refund") / 2
    for name in ("amount", "city", "placed"):
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.1)
    return frame, np.where(risk > np.quantile(risk, 0.7), "bad", "good")


@pytest.mark.parametrize("seed", range(2))
def test_a_table_fitted_in_any_form_decides_alike_in_any_other(cli, seed):
    frame, y = orders(seed)
    costs = {"good": {"bad": 1}, "bad": {"good": 5}}
    forms, results = ("pandas", "polars", "csv", "parquet", "xlsx"), {}
    new = {form: stored(frame[100:], form, "new") for form in forms}
    for fitted_in in forms:
        if fitted_in in ("pandas", "polars"):
            model = csframe.build("bayes", backend="logistic", cost_matrix=costs, random_state=0)
            csframe.save(model.fit(stored(frame[:100], fitted_in, ""), y[:100]), "model")
        else:
            path = stored(frame[:100].assign(label=y[:100]), fitted_in, "old")
            cli(FIT.replace("data.csv", path).replace("--drop id", ""))
        model = csframe.load("model")
        for form, X in new.items():
            if isinstance(X, str):
                out = pl.read_csv(cli(f"predict model {X}").out.encode())
                results[fitted_in, form] = out["prediction"].to_list(), out["expected_cost"]
            else:
                results[fitted_in, form] = model.predict(X).tolist(), model.expected_cost(X).min(1)
    decisions, expected = results["pandas", "pandas"]
    assert set(decisions) == {"bad", "good"}
    for pair, (own, costs) in results.items():
        assert (own, list(costs)) == (decisions, pytest.approx(expected, rel=1e-3)), pair


ACTIONS = "actual,approve,refuse,review\ngood,0,2,0.2\nbad,5,0,0.2\n"


def test_a_capacity_holds_for_the_whole_file(cli, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
    Path("costs.csv").write_text(ACTIONS)
    cli(FIT)
    free = [row["prediction"] for row in rows(cli("predict model data.csv").out)]
    assert free.count("review") > 12
    best = csframe.load("model").predict(loans()[0], capacity={"review": 12}).tolist()
    for limit in ("12", "0.1", "10%"):
        decided = rows(cli(f"predict model data.csv --capacity Review={limit}").out)
        assert [row["prediction"] for row in decided] == best
    assert best.count("review") == 12


def test_predict_says_when_a_file_goes_over_the_fitted_capacity(cli):
    Path("costs.csv").write_text(ACTIONS)
    cli(f"{FIT} --capacity review=10%")
    data = pd.read_csv("data.csv", dtype=str)
    cli("predict model data.csv -o decided.csv")
    reviewed = pd.read_csv("decided.csv")["prediction"] == "review"
    data[reviewed].to_csv("doubtful.csv", index=False)
    data[~reviewed].to_csv("clear.csv", index=False)
    count = reviewed.sum()
    assert f"{count} of {count} rows got 'review'" in cli("predict model doubtful.csv").err
    assert "review" not in cli("predict model doubtful.csv --capacity review=0.1").err
    assert "review" not in cli("predict model clear.csv").err


@pytest.mark.filterwarnings("ignore:on held-out rows")
def test_a_file_has_one_decimal_mark_across_its_chunks(cli, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 100)
    X, y = loans()
    csframe.save(quick("bayes", "logistic").fit(X[["amount"]], y), "model")
    Path("new.csv").write_text("id;amount\n" + "1;12,5\n" * 50 + "2;2.500\n" * 50 + "3;2500\n")
    decided = rows(cli("predict model new.csv").out)
    assert decided[0] != decided[-2] == decided[-1]
    Path("new.csv").write_text("id,amount\n" + "1,2.500\n" * 50 + '2,"12,5"\n')
    assert "line 52, column 'amount'" in cli("predict model new.csv -o out.csv", status=2).err


def test_a_kept_column_never_takes_the_name_of_the_decision(cli):
    cli(FIT)
    pd.read_csv("data.csv").assign(prediction="old").to_csv("new.csv", index=False)
    first = rows(cli("predict model new.csv --keep prediction").out)[0]
    assert (first["prediction (2)"], first["prediction"] in ("bad", "good")) == ("old", True)


def test_fit_hands_its_flags_to_the_model(cli):
    Path("costs.csv").write_text(ACTIONS)
    flags = "--prior bad=0.1 --capacity review=5% --set C=0.5 --weight amount --text city --jobs 1"
    assert "One more slot for review" in cli(f"{FIT} {flags} --encoder ngrams").err
    X, y = loans()
    own = csframe.build(
        "bayes",
        backend="logistic",
        backend_params={"C": 0.5},
        cost_matrix=pl.read_csv("costs.csv"),
        priors={"bad": 0.1, "good": 0.9},
        capacity={"review": 0.05},
        columns={"city": "text"},
        random_state=0,
    ).fit(X.drop(columns="amount"), y, sample_weight=X["amount"])
    model = csframe.load("model")
    assert model.columns_ == own.columns_
    assert model.expected_cost(X) == pytest.approx(own.expected_cost(X))
    assert model.surcharges_ == pytest.approx(own.surcharges_)


def test_fit_searches_by_time_or_by_group(cli):
    X, y = loans()
    auto = FIT.replace("bayes", "auto")
    settings = {"backend": "logistic", "cost_matrix": pl.read_csv("costs.csv"), "random_state": 0}
    cli(f"{auto} --time amount --time-limit 600")
    order = np.argsort(X["amount"], kind="stable")
    own = csframe.build("auto", cv=TimeSeriesSplit(), **settings)
    own.fit(X.drop(columns="amount").iloc[order], y[order])
    assert csframe.load("model").leaderboard_[0]["cost"] == own.leaderboard_[0]["cost"]
    cli(f"{auto} --group amount")
    own = csframe.build("auto", **settings)
    own.fit(X.drop(columns="amount"), y, groups=X["amount"].astype(str))
    assert csframe.load("model").leaderboard_[0]["cost"] == own.leaderboard_[0]["cost"]


def test_predict_with_other_costs_probabilities_and_reasons(cli):
    X, y = loans()
    model = quick("bayes", "logistic", cost_matrix=[[0, 1], [5, 0]]).fit(X, (y == "bad") * 1)
    csframe.save(model, "model")
    Path("other.csv").write_text("actual,0,1\n0,0,400\n1,50% * amount,0\n")
    other = csframe.CostMatrix({0: {1: 400}, 1: {0: "0.5 * amount"}}, known=["amount"])
    cli("predict model data.csv --costs other.csv --probabilities --explain -o out.parquet")
    out = pl.read_parquet("out.parquet")
    assert out["prediction"].to_list() == model.predict(X, costs=other).tolist()
    assert out["prediction"].to_list() != model.predict(X).tolist()
    assert out["probability_1"].to_numpy() == pytest.approx(model.predict_proba(X)[:, 1], rel=1e-5)
    margins = np.ptp(model.expected_cost(X, costs=other), axis=1)
    assert out["margin"].to_numpy() == pytest.approx(margins, rel=1e-5)
    assert (out["runner_up"] == 1 - out["prediction"]).all()
    assert out["reasons"].str.contains(r"city [-+]\d").all()


def test_standard_input_sheets_and_encodings(cli, monkeypatch):
    cli(FIT)
    expected, text = (
        cli("predict model data.csv --keep city").out,
        Path("data.csv").read_text("utf-8"),
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("cp850"))))
    assert cli("predict model - --keep city --encoding cp850").out == expected
    with pd.ExcelWriter("book.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"about": ["loans"]}).to_excel(book, sheet_name="Cover")
        pd.read_csv("data.csv").to_excel(book, sheet_name="Loans", index=False)
    cli("predict model book.xlsx --sheet Loans --keep city -o out.xlsx")
    assert pd.read_excel("out.xlsx", engine="openpyxl").equals(pd.read_csv(io.StringIO(expected)))


def test_fit_on_a_folder_of_parquet_through_a_scheduler(cli):
    distributed = pytest.importorskip("distributed")
    X, y = loans(600)
    Path("loans [2024]").mkdir()
    for at in range(3):
        X.assign(id=1, label=y)[at::3].to_parquet(f"loans [2024]/{at}.parquet")
    fit = FIT.replace("data.csv", "'loans [2024]'")
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", **loopback
    ) as cluster:
        fitted = cli(f"{fit} --scheduler {cluster.scheduler_address}")
    assert "600 rows" in fitted.err
    on_the_cluster, new = csframe.load("model"), loans(3000, seed=1)
    cli(fit)
    assert on_the_cluster.score(*new) == pytest.approx(csframe.load("model").score(*new), rel=0.02)


def test_a_model_that_the_release_exported_from_a_project(cli):
    folder = Path(__file__).parents[1] / "fixtures" / "v1-files"
    decided = rows(cli(f"predict {folder}/exported.model {folder}/rows.csv --keep opened").out)
    released = rows((folder / "decisions.csv").read_text())
    assert [(row["opened"], row["prediction"]) for row in decided] == [
        tuple(row.values()) for row in released
    ]


class Relabel:
    """A third-party method: learn each row's cheapest action."""

    def train(self, job):
        regrets = job.problem.regrets[job.rows]
        best, stakes = regrets.argmin(axis=1), regrets.max(axis=1)
        return job.fit(job.task("multiclass", job.rows, best, stakes, n_classes=regrets.shape[1]))

    @staticmethod
    @csframe.hookimpl
    def register_methods(register):
        register("relabel", Relabel)


def test_a_plugins_method_fits_predicts_and_is_evaluated(cli):
    csframe.register_plugin(Relabel())
    cli(FIT.replace("bayes", "relabel"))
    decided = cli("predict model data.csv").out.split()[1:]
    model, (X, y) = csframe.load("model"), loans()
    assert decided == model.predict(X).tolist()
    assert set(decided) == {"bad", "good"}
    result = json.loads(cli("evaluate model data.csv --json").out)
    assert result["mean_cost"] == pytest.approx(-model.score(X, y))


@pytest.mark.parametrize("command", [FIT.replace("-o model", "-o"), "predict model data.csv -o"])
def test_no_output_replaces_a_labeling_project(cli, command):
    cli(FIT)
    cli("label init project data.csv --target label --costs costs.csv --id id")
    before = Path("project").read_bytes()
    assert "is a labeling project" in cli(f"{command} project", status=2).err
    assert Path("project").read_bytes() == before


@pytest.mark.parametrize(
    "backend", ["lightgbm --set n_estimators=5", "extra-trees", "svm", "logistic"]
)
def test_predicting_loads_no_library_that_only_fitting_needs(cli, backend):
    cli(FIT.replace("logistic", backend))
    command = [sys.executable, "-X", "importtime", "-m", "csframe", "predict", "model", "data.csv"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "polars" in loaded
    assert not loaded & {
        "sklearn",
        "pandas",
        "lightgbm",
        "joblib",
        "rich",
        "openpyxl",
        "scipy.sparse",
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT.replace("data.csv", "nowhere.csv"), "does not exist"),
        (FIT.replace("label", "lable"), "did you mean 'label'"),
        (FIT.replace("logistic", "lgbm"), "did you mean 'lightgbm'"),
        (FIT.replace("-o model", "-o nowhere/model"), "folder does not exist"),
        (FIT.replace("-o model", "-o data.csv"), "is an input"),
        (f"{FIT} --drop nothing", "unknown column 'nothing'"),
        ("predict data.csv data.csv", "not a csframe model"),
        ("predict nothing data.csv", "No such file"),
        ("label status data.csv", "not a labeling project"),
        ("label status nothing", "no project"),
        (f"{FIT} --time city", "'city'"),
        (f"{FIT} --time amount --group city", "not both"),
        (f"{FIT} --weight income[0]", "column 'income[0]'"),
        (f"{FIT} --prior bda=0.1", "did you mean 'bad'"),
        (f"{FIT} --capacity bad=40", "a share from 0 to 1"),
        (f"{FIT} --set depth", "a name, = and a value"),
        (f"{FIT} --sheet Loans", "not a workbook"),
        (f"{FIT} --time-limit 5", "time_limit"),
        (f"compare {INPUTS} --method active-csl", "simulate"),
        (f"simulate {INPUTS} --price -1", "0 or more"),
        ("fit data.csv", "Missing option"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, command, message):
    result = cli(command, status=2)
    assert message in result.err
    assert result.out == ""


def test_a_bad_line_or_ctrl_c_leaves_no_half_written_file(cli):
    cli(FIT)
    header, *lines = Path("data.csv").read_text().splitlines(keepends=True)
    Path("long.csv").write_text(header + "".join(lines * 4000) + "1,Oslo,oops,x,1,good\n")
    before = set(Path().iterdir())
    assert "line 480002" in cli("predict model long.csv -o out.csv", status=2).err
    assert set(Path().iterdir()) == before

    command = [sys.executable, "-m", "csframe", "predict", "model", "long.csv", "-o", "out.csv"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while set(Path().iterdir()) == before and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, set(Path().iterdir())) == (130, before)


def test_plugins(cli):
    listed = {plugin["name"]: plugin for plugin in json.loads(cli("plugins --json").out)}
    assert listed["lightgbm"] == {
        "name": "lightgbm",
        "distribution": "csframe",
        "version": csframe.__version__,
        "offers": {"backend": ["lightgbm"]},
        "errors": [],
    }
