import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import blobs, loans, quick

import csframe
from csframe.studies.reports import drawing
from csframe.studies.reports.words import Money

INPUTS = "data.csv --target label --costs costs.csv --drop id"
FIT = f"fit {INPUTS} --method bayes --backend logistic -o model"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUEUES = [
    f"Customer_support_for_business_accounts/{n:02}/cards_and_payments_declined_when_abroad"
    for n in range(20)
]


def first_screen(path):
    return re.search("<header.*</header>", Path(path).read_text("utf-8"), re.S)[0]


def large_type(path):
    return re.findall("<p><b>(.*?)</b>", first_screen(path))


def test_a_saving_that_could_be_chance_is_shown_as_its_interval(tmp_path):
    costs = [[0, 400], [1000, 0]]
    with pytest.warns(UserWarning, match="no cheaper"):
        model = quick("bayes", "logistic", cost_matrix=costs).fit(*blobs(300, 2, spread=4))
    result = csframe.evaluate(model, *blobs(300, 2, spread=4, seed=1))
    [row] = result.rows
    assert row["savings_low"] < 0 < row["savings"] < row["savings_high"]
    assert row["verdict"] == "within chance"
    result.report(tmp_path / "report.html")
    low, high = large_type(tmp_path / "report.html")[0].split(" to ")
    assert (float(low), float(high)) == pytest.approx(
        (row["savings_low"], row["savings_high"]), 0.01
    )
    assert first_screen(tmp_path / "report.html").count("within chance") == 2


def test_a_model_that_loses_money_is_said_to():
    X, y = blobs(300, 2)
    result = csframe.evaluate(quick("csovo", "logistic").fit(X, 1 - y), *blobs(300, 2, seed=1))
    page = result._page(None, Money())
    assert "more than always deciding" in page.verdict
    assert page.highlights[0].label == "lost on a decision"
    assert page.doubtful


def test_evaluating_on_the_training_file_is_warned_of(cli):
    cli(FIT)
    done = cli("evaluate model data.csv --report r.html")
    assert done.err.count("has seen 100% of these rows") == done.err.count("warning") == 1
    assert "has seen 100% of these rows" in first_screen("r.html")
    X, y = loans(seed=1)
    X.assign(label=y).to_csv("new.csv", index=False)
    done = cli("evaluate model new.csv")
    assert "seen" not in done.err
    for question in (
        "columns matter",
        "threshold",
        "misjudged",
        "capacity",
        "calibrated",
        "expected",
    ):
        assert question in done.out


@pytest.mark.parametrize(("horizon", "ended"), [(10**6, True), (1, False)])
def test_simulate_says_whether_the_budget_ended_it(horizon, ended):
    settings = {"budget": 8, "n_repeats": 2, "random_state": 0}
    result = csframe.simulate(*blobs(90, spread=2), ["value"], horizon=horizon, **settings)
    stop = result._page(None, Money()).sections[1]
    assert ("the budget ended it" in stop.answer) == ended
    assert ("the budget ended it" in [line[3] for line in stop.grids[0].lines]) == ended


def test_simulate_says_what_is_within_chance_and_which_labelers_pay(cli):
    labelers = "--labeler crowd=1,0.6 --labeler expert=2,0.99"
    line = f"simulate {INPUTS} --rule margin --budget 6 --repeats 2 {labelers}"
    printed = cli(f"{line} --report r.html").out
    assert "within chance" in printed
    assert re.fullmatch(r"-[\d.]+ to \+[\d.]+", large_type("r.html")[0])
    assert re.search("Which labelers pay?.*(crowd.*expert|expert.*crowd)", printed)
    assert "a price and an accuracy" in cli(f"simulate {INPUTS} --labeler a=1", status=2).err


def test_users_text_stays_text(cli):
    nasty = {"good": "<script>alert(1)</script>$x^$", "bad": "=cmd[red]\x1b[2J", "city": '"><img>'}
    for path in map(Path, ("data.csv", "costs.csv")):
        text = path.read_text().replace("city", '"""><img>"')
        path.write_text(text.replace("good", nasty["good"]).replace("bad", nasty["bad"]))
    cli(FIT)
    for command in ("evaluate model data.csv", f"compare {INPUTS} --method ovo --backend logistic"):
        printed = cli(f"{command} --report report.html").out
        html = Path("report.html").read_text(encoding="utf-8")
        assert "=cmd[red]\\x1b[2J" in printed
        assert "\x1b" not in printed + html
        assert "<script" not in html
        assert "<img>" not in html
        assert "&lt;script&gt;" in html
        assert html.index('class="verdict"') < html.index("data:image/svg") < html.index("<table")


@pytest.mark.parametrize("names", [QUEUES, ["a" * 99 + "1" + "z" * 99, "a" * 99 + "2" + "z" * 99]])
def test_long_names_are_never_drawn_alike(names):
    drawn = drawing.labels(names)
    assert len(set(drawn)) == len(names)
    assert max(len(line) for label in drawn for line in label.splitlines()) < 30


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_twenty_long_names_are_readable_on_a_desk_and_on_a_phone(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    (X, y), (new, labels) = blobs(400, 20), blobs(400, 20, seed=1)
    costs = 12_345 * (1 - np.eye(20))
    model = quick("bayes", "logistic", cost_matrix=costs).fit(X, np.array(QUEUES)[y])
    csframe.evaluate(model, new, np.array(QUEUES)[labels]).report(tmp_path / "report.html")
    cut_off = """[...document.querySelectorAll('td, th, img, p')].filter(part =>
        part.getBoundingClientRect().right > innerWidth || part.scrollWidth > part.clientWidth + 1
    ).map(part => part.outerHTML.slice(0, 200))"""
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        for width in (1100, 700, 360):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate(cut_off) == []
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator(".highlights p").first.bounding_box()["y"] < 600
        assert page.locator("#section-2 td").first.inner_text() in QUEUES
