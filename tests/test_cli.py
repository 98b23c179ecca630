import csv
import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from support import loans, quick

import csframe

INPUTS = "data.csv --target label --costs costs.csv --drop id"
FIT = f"fit {INPUTS} --method bayes --backend logistic -o model"
COMMANDS = [
    *("demo", "fit", "predict", "evaluate", "compare", "simulate", "plugins", "label", ""),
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
    warnings = [
        line for line in cli(FIT.replace("--drop id", "")).err.splitlines() if "warning" in line
    ]
    assert len(warnings) == 2
    assert "'id' looks like an id" in warnings[0]
    assert "'written_off' gives the label away" in warnings[1]


def test_cost_columns_known_and_not(cli):
    Path("costs.csv").write_text("actual,good,bad\ngood,0,900\nbad,0.5 * Amount,0\n")
    pd.read_csv("data.csv").drop(columns=["amount", "label"]).to_csv("new.csv", index=False)
    assert "is an outcome" in cli(FIT, status=2).err
    cli(FIT.replace("bayes", "csovo"))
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


@pytest.mark.parametrize("split", ["", "--time amount", "--group city"])
def test_compare(cli, split):
    result = json.loads(cli(f"compare {INPUTS} --backend logistic --json {split}").out)
    assert {row["method"] for row in result["methods"]} == {
        "ovo",
        "csovo",
        "regression",
        "bayes",
        "auto",
    }
    assert result["best_in_detail"]["rows"] == (100 if "time" in split else 120)


def test_simulate_with_a_price_column(cli):
    result = json.loads(
        cli(f"simulate {INPUTS} --price amount --budget 9000 --repeats 2 --json").out
    )
    assert 5000 < result["curves"]["value"]["labeling_cost"][-1] <= 9000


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
    cli("label init project data.csv --target label --costs costs.csv --id id")
    for command in (
        "evaluate model data.csv",
        f"compare {INPUTS} --method ovo --method bayes --backend logistic",
        "label status project",
    ):
        printed = cli(f"{command} --report report.html").out
        html = Path("report.html").read_text(encoding="utf-8")
        assert "\x1b" not in printed + html
        assert "<script" not in html
        assert "&lt;script&gt;" in html
        assert (
            html.index('class="verdict"') < html.index('src="data:image/png') < html.index("<table")
        )
    assert "=cmd[red]\\x1b[2J" in cli("evaluate model data.csv").out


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
        (f"compare {INPUTS} --time city", "'city'"),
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


def test_the_demo_shows_two_savings(cli):
    savings = [int(part.partition("%")[0]) for part in cli("demo").out.split("which saves ")[1:]]
    assert len(savings) == 2
    assert min(savings) > 0
