"""The owner's page: its money, its advice, and what it asks before it changes anything."""

import html
import re
from pathlib import Path

import pytest
from labeling_support import (
    OWNER,
    Site,
    answers,
    application,
    ask,
    invite,
    read,
    start,
    status,
    tell,
    text_of,
)

import csframe

pytest.importorskip("flask", reason='the pages need the extra `web`: pip install ".[web]"')


@pytest.fixture
def truth(cli):
    return start(cli, "--id id --horizon 1e9")


@pytest.fixture
def site(truth, monkeypatch):
    with application(monkeypatch) as app:
        yield Site(app)


def action(page, article, path="settle"):
    """Where the form of a flagged, disputed or ruled row posts to, without its token."""
    found = re.search(rf'id="{article}".*?action="\./{path}\?token=[^&]*&amp;(.*?)"', page, re.S)
    return f"{path}?{html.unescape(found[1])}"


def test_forms_take_numbers_as_printed_and_keep_what_they_refuse(cli, site):
    site.own("budget", budget="1,500.25")
    site.own("horizon", horizon="unlimited")
    assert status(cli, "budget", "horizon") == (1500.25, "inf")
    page = site.overview()
    assert ('value="1,500.25"' in page, re.search(r"\binf\b", text_of(page))) == (True, None)
    site.own("horizon", horizon="")
    assert status(cli, "horizon") == (120,)
    for path, form in [
        ("budget", {"budget": "-1"}),
        ("budget", {"budget": "1,50"}),
        ("horizon", {"horizon": "soon"}),
        ("invite", {"name": "ann", "price": "nan"}),
        ("invite", {"name": "Owner"}),
        ("invite", {"name": "a\tb"}),
        ("audit", {"size": "0"}),
        ("audit", {"size": "inf"}),
    ]:
        page = site.own(path, status=400, **form)
        assert "Nothing was changed" in page
        assert all(f'value="{typed}"' in page for typed in form.values())
    assert site.client.get(f"/budget?token={OWNER}").location == f"./?token={OWNER}"
    assert "restarted" in site.client.get("/?token=the-one-before").text


def test_the_table_is_exact_adds_up_and_needs_no_model(cli, truth, monkeypatch):
    cli("label set project --price ann=2.75 --price llm=0.00125")
    tell(cli, truth[6:43].reset_index(), "--labeler ann")
    tell(cli, truth[43:46].reset_index(), "--labeler llm")
    tell(cli, truth[46:47].reset_index().assign(paid=1570.5))
    ask(cli, "-n 2 --labeler ann")
    screen = " ".join(cli("label status project --currency $").out.split())
    for line in ("spent $1,672.25375 reserved $5.50", "$2.75 $101.75 $5.50", "trusted $1,570.50"):
        assert line in screen

    monkeypatch.setattr("csframe.projects.learner.ProjectLearner.status", lambda _: 1 / 0)
    with application(monkeypatch) as app:
        page = app.test_client().get(f"/?token={OWNER}").text
    assert re.findall('"Spent">(.*?)<', page) == ["101.75", "0.00375", "1,570.50"]
    assert text_of(page, "total") == "Total 47 1,672.25375 5.50"


def test_advice_is_for_those_who_are_labeling_by_name(cli, site):
    site.own("invite", name="expert", price="1e9")
    site.own("invite", name="intern", price="0.05")
    advice = text_of(site.overview(), "advice")
    assert "Only with intern" in advice
    assert "intern, at 0.05 an answer: go on." in advice
    assert "expert, at 1,000,000,000 an answer: stop" in advice
    site.own("remove", name="intern", confirmed="yes")
    for said in (text_of(site.overview(), "advice"), cli("label status project").out):
        assert ("not worth their price" in said, "intern" in said) == (True, False)


def test_what_costs_money_or_cannot_be_undone_is_asked_first(cli, site):
    def asked(path, **form):
        return text_of(site.own(path, status=200, **form), "confirm")

    site.own("invite", name="ann", price="2.5")
    link = html.unescape(re.search('"invitation" href="\\.(.*?)"', site.overview())[1])
    site.own("invite", name="ann", price="2.5")  # a double click
    assert "is paid 2.50 for an answer. Pay 9 from" in asked("invite", name="Ann", price="9")
    assert "old link stops" in asked("relink", name="ann")

    quote = asked("audit", size="5,000", drawn=0)
    assert "Audit 114 rows?" in quote
    assert "It would cost 285." in quote
    assert status(cli, "audit")[0]["drawn"] == 0
    site.own("audit", size="5,000", drawn=0, confirmed="yes")
    assert "114 unanswered rows" in asked("cancel-audit")
    site.own("cancel-audit", confirmed="yes")
    assert status(cli, "audit")[0]["drawn"] == 0

    ask(cli, "-n 4 --labeler ann")
    assert "would be 10, over the budget of 8" in asked("budget", budget="8")
    assert "4 rows would go back to the pool, which frees 10" in asked("release", name="ann")
    assert "4 rows would go back" in asked("remove", name="ann")
    assert status(cli, "pending", "budget", "prices") == (4, None, {"ann": 2.5})
    assert "over the budget of 9" in cli("label set project --budget 9").err
    for path, form in [
        ("budget", {"budget": "8", "confirmed": "release"}),
        ("release", {"name": "ann", "confirmed": "yes"}),
        ("remove", {"name": "ann", "confirmed": "yes"}),
    ]:
        ask(cli, "-n 2 --labeler ann")
        assert site.client.get(link.replace("label", "guide")).status_code == 200
        site.own(path, **form)
        assert status(cli, "pending") == (0,)
    assert site.client.get(link).status_code == 403


def test_a_ruling_is_shown_changed_and_withdrawn(cli, site, truth):
    row = truth[["010"]].reset_index()
    tell(cli, row.assign(label="good"), "--labeler ann")
    tell(cli, row.assign(label="bad"), "--labeler bob")
    first_tab = action(site.overview(), "disputes-10")
    for _ in range(2):  # a double click
        site.own(first_tab, label="bad")
    assert "was set to 'bad' meanwhile" in text_of(site.own(first_tab, status=400, label="good"))
    page = site.overview()
    assert "You ruled bad" in text_of(page, "rulings")
    site.own(action(page, "rulings-10"), label="good")
    assert status(cli, "spent", "disputed") == (2, 0)

    def download(name):
        return site.client.get(f"/download?file={name}&token={OWNER}")

    assert download("labels.csv").text == cli("label export project").out
    assert download("all.csv").text == cli("label export project --all").out
    assert read(download("answers.csv").text)["label"].tolist()[-3:] == ["good", "bad", "good"]
    Path("model").write_bytes(download("model").data)
    assert csframe.load("model").labels_[10] == "good"
    assert download("project").status_code == 404

    site.own(action(site.overview(), "rulings-10"), withdraw=1)
    assert status(cli, "spent", "disputed") == (2, 1)


def test_a_flag_reaches_the_owner_who_rules_on_it_or_sets_the_row_aside(cli, site):
    [link] = invite("ann")
    first = site.look(link)
    for _ in range(2):  # a retry
        stays = site.post(link, entry=first.entry, flag="unsure", comment="<b>a loan?</b>")
    assert stays.row == first.row
    site.post(link, entry=first.entry, flag="broken", skip=1)
    second = site.look(link)
    site.post(link, entry=second.entry, flag="unsure")
    assert [flag["id"] for flag in status(cli, "flags")[0]] == [first.row, first.row, second.row]
    assert "<b>a loan?</b>" in cli("label status project").out

    page = site.overview()
    assert "ann : I am unsure. <b>a loan?</b>" in text_of(page, "flags")
    site.own(action(page, f"flags-{int(first.row)}", "resolve"), aside=1)
    site.own(action(page, f"flags-{int(second.row)}"), label="bad")
    assert status(cli, "flags", "skipped", "labeled", "spent") == ([], 1, 7, 0)
    assert "You ruled bad" in text_of(site.overview(), "rulings")
    assert first.row not in ask(cli, "-n 200 --labeler bob")["id"].tolist()
    assert len(answers(cli)) == 0


def test_the_guide_is_markdown_that_runs_no_script_and_the_owner_edits_it(cli, site):
    [link] = invite("ann")
    Path("guide.md").write_text("# Loans\n<script>x</script> [a](javascript:x) ![b](http://c/d)")
    Path("classes.csv").write_text("Class,Description\nGOOD,<i>repaid</i>\n")
    cli("label set project --guide guide.md --classes classes.csv")
    guide = link.replace("label", "guide")
    page = site.client.get(guide).text
    assert "<h1>Loans</h1>" in page
    assert not re.search('<script|<img|<i>|href="javascript', page)
    assert "good <i>repaid</i>" in text_of(page)

    long = "\u8a9e" * 90_000
    site.own("instructions", guide=long, **{"class:bad": "defaulted", "class:good": ""})
    refused = site.own("instructions", status=400, guide=long * 2)
    assert ("limit of 100,000" in refused, long * 2 in refused) == (True, True)
    assert f"{long} Classes 1 bad defaulted 2 good Keys" in text_of(site.client.get(guide).text)
