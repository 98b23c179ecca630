"""The server: who gets in, what counts once, and what same_value. All of it is on loopback."""

import html
import http.client
import mimetypes
import re
import socket
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from labeling_support import (
    OWNER,
    Site,
    answers,
    application,
    ask,
    desk_of,
    eventually,
    invite,
    read,
    served,
    start,
    status,
    tell,
    text_of,
)

from csframe.projects import keys, session
from csframe.projects.learner import ProjectLearner
from csframe.projects.opening import open_project
from csframe.projects.plan import Plan
from csframe.projects.web.rows import direction

pytest.importorskip("flask", reason='the pages need the extra `web`: pip install ".[web]"')


@pytest.fixture
def truth(cli):
    return start(cli, "--id id --horizon 1e9")


@pytest.fixture
def site(truth, monkeypatch):
    with application(monkeypatch) as app:
        yield Site(app)


def test_scripts_and_styles_have_their_types_whatever_the_system_says(site, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    for name, kind in [("live.js", "text/javascript"), ("style.css", "text/css")]:
        with site.client.get(f"/static/{name}?token={OWNER}") as response:
            assert (response.status_code, response.mimetype) == (200, kind)


def test_every_route_needs_a_token_and_a_labelers_opens_only_their_page(site):
    [link] = invite("ann")
    token = link.partition("?")[2]
    for_labelers = ("/label", "/renew", "/history", "/guide", "/static/style.css")
    for rule in site.app.url_map.iter_rules():
        path = rule.rule.replace("<path:filename>", "style.css")
        method = "GET" if "GET" in rule.methods else "POST"
        for query in ("", "token=", "token=wrong", "token=%FF", f"{token}0"):
            assert site.client.open(f"{path}?{query}", method=method).status_code == 403, rule
        with site.client.open(f"{path}?{token}", method=method) as response:
            assert response.status_code == (200 if path in for_labelers else 403)
    assert token.encode()[-20:] not in Path("project").read_bytes()


def test_other_sites_false_hosts_and_large_bodies_are_refused(cli, site):
    def budget(**headers):
        return site.client.post(f"/budget?token={OWNER}", data={"budget": 7}, headers=headers)

    for origin in ("https://elsewhere.example", "http://localhost:81", "null"):
        assert budget(Origin=origin).status_code == 403
    for relation in ("cross-site", "same-site"):
        assert budget(**{"Sec-Fetch-Site": relation}).status_code == 403
    for host in ("elsewhere.example", "localhost.elsewhere.example", "192.0.2.1"):
        assert budget(Host=host).status_code == 400
    site.own("invite", status=413, name="x" * 70_000)
    assert status(cli, "budget") == (None,)

    assert budget(Origin="http://localhost").status_code == 303
    proxied = budget(Origin="https://labels.example", **{"Sec-Fetch-Site": "same-origin"})
    assert proxied.location.startswith("./?token=")
    assert "default-src 'none'" in proxied.headers["Content-Security-Policy"]


def test_on_a_network_it_answers_to_its_addresses_and_its_own_name(truth, monkeypatch):
    with application(monkeypatch, host="0.0.0.0") as app:  # nothing listens: this is only a setting
        for host, code in {
            "192.0.2.1:80": 200,
            socket.gethostname(): 200,
            "x.example": 400,
        }.items():
            response = app.test_client().get(f"/label?token={OWNER}", headers={"Host": host})
            assert response.status_code == code


def test_a_repeated_request_counts_once(cli, site):
    [link] = invite("ann")
    first = site.look(link)
    assert site.look(link).entry == first.entry  # a reload, or a second tab
    assert "Saved" in site.post(link, entry=first.entry, label="good").outcome
    second = site.look(link)
    again = site.post(link, entry=first.entry, label="good")
    other_tab = site.post(link, entry=first.entry, label="bad")
    assert again.row == other_tab.row == second.row != first.row
    assert "another tab" in other_tab.outcome
    assert answers(cli)[["id", "label"]].to_numpy().tolist() == [[first.row, "good"]]

    for _ in range(2):
        assert site.post(link, undo=second.undo).row == first.row
    late_retry = site.post(link, entry=first.entry, label="good")
    assert "not saved: you have undone that row" in late_retry.outcome
    assert status(cli, "labeled", "spent", "pending") == (6, 0, 1)


def test_a_labeler_corrects_and_skips_but_only_their_own(cli, site):
    ann, bob = invite("ann", "bob")
    first = site.look(ann)
    reply = site.post(ann, entry=first.entry, label="good").undo
    revisited = site.look(f"{ann}&correct={reply}")
    assert (revisited.row, "You answered <b>good" in revisited.page) == (first.row, True)
    for _ in range(2):
        site.post(ann, entry=revisited.entry, label="bad")
    assert answers(cli)[["label", "price"]].to_numpy().tolist() == [["good", "1.0"], ["bad", "0.0"]]

    skipped = site.look(ann)
    skip = site.post(ann, entry=skipped.entry, skip=1).undo
    assert status(cli, "skipped") == (1,)
    assert "Saved" in site.post(ann, entry=skip, label="good").outcome

    mine = site.look(ann).entry
    for link, form in [
        (bob, {"entry": mine, "label": "good"}),
        (bob, {"undo": reply}),
        (ann, {"entry": mine, "label": "godo"}),
        (ann, {"entry": mine}),
        (ann, {"entry": mine, "row": 0, "label": "good"}),
        (ann, {"entry": mine, "flag": "boring"}),
        (ann, {"entry": mine, "flag": "unsure", "comment": "x" * 2001}),
        *((ann, {"entry": entry, "label": "good"}) for entry in (-1, 0, 10**30, "x")),
    ]:
        assert site.client.post(link, data=form).status_code == 400
    assert site.client.get(f"{bob}&correct={reply}").status_code == 400
    assert status(cli, "labeled", "spent") == (8, 2)


def test_a_row_returns_when_its_labeler_walks_away(cli, site, monkeypatch):
    ann, bob = invite("ann", "bob")
    cli("label set project --budget 2")
    with monkeypatch.context() as patch:
        patch.setattr(session, "LEASE_SECONDS", 0)
        late = site.look(ann)
        assert status(cli, "pending") == (0,)
        assert (
            "Saved" in site.post(ann, entry=late.entry, label="good").outcome
        )  # it was still free
        late = site.look(ann)
    assert site.look(bob).state == "asking"
    assert "not saved" in site.post(ann, entry=late.entry, label="good").outcome
    assert "with colleagues" in site.look(ann).page
    assert status(cli, "spent", "left") == (1, 0)
    site.post(bob, entry=site.look(bob).entry, label="good")
    assert eventually(lambda: "budget is used up" in site.look(ann).page)


def test_an_open_page_keeps_its_row_for_other_processes_too(cli, site, monkeypatch):
    [link], now = invite("ann"), time.time()
    shown = site.look(link)
    for minutes, pending in [(9, 1), (18, 1), (29, 0)]:
        clock = SimpleNamespace(time=lambda minutes=minutes: now + 60 * minutes)
        monkeypatch.setattr("csframe.projects.project.time", clock)
        assert status(cli, "pending") == (pending,)
        site.client.post(link.replace("label", "renew"), data={"entry": shown.entry})


def test_undo_names_its_row_and_a_tab_that_is_behind_undoes_nothing(cli, site):
    [link] = invite("ann")
    first = site.look(link)
    behind = site.post(link, entry=first.entry, label="good")
    assert text_of(behind.page, "undo") == f"u Undo row {first.row}: good"
    second = site.look(link)
    latest = site.post(link, entry=second.entry, label="bad")
    assert "Nothing was undone" in site.post(link, undo=behind.undo).outcome
    assert site.look(f"{link}&correct={behind.undo}").undo == ""
    undone = site.post(link, undo=latest.undo).page
    assert text_of(undone, "outcome") == f"Undone: your answer bad for row {second.row}."
    assert answers(cli)["id"].tolist() == [first.row]


def test_the_whole_history_is_searchable_and_the_totals_are_exact(cli, site, truth):
    [link] = invite("ann")
    cli("label set project --price ann=2.75")
    tell(cli, truth[6:73].reset_index(), "--labeler ann")
    history = link.replace("label", "history")
    newest, oldest = (site.client.get(history + more).text for more in ("", "&start=50"))
    assert text_of(newest, "progress") == "ann · 67 today · 67 in all · earned 184.25"
    assert (newest.count("<li>"), oldest.count("<li>")) == (50, 17)
    assert "0 today · 67" in text_of(site.client.get(f"{history}&midnight=1e11").text)

    row = read(Path("data.csv").read_text()).iloc[6]
    found = site.client.get(f"{history}&q=006+{row['city'].upper()}+{row['label']}").text
    assert (
        f"1 to 1 of 1, the latest first. Open one to correct it. 006 city: {row['city']}"
        in text_of(found)
    )
    correction = site.look(html.unescape(re.search(r'<li><a href="\.(.*?)"', found)[1]))
    other = {"good": "bad", "bad": "good"}[row["label"]]
    after = site.post(link, entry=correction.entry, label=other).page
    assert "67 in all · earned 184.25" in text_of(after, "progress")
    assert answers(cli)[["id", "label"]].to_numpy().tolist()[-1] == ["006", other]


def test_a_colleagues_empty_plan_or_a_failure_leaves_nobody_waiting(cli, truth, monkeypatch):
    ann, bob, cat = invite("ann", "bob", "cat")
    tell(cli, truth[["010"]].reset_index().assign(label="skip"), "--labeler bob")
    planned = []

    def plan(learner, _size, labeler):
        if labeler == "cat":
            raise MemoryError
        planned.append(labeler)
        learner.project.refresh()
        rows, reason = ([10], None) if labeler == "ann" else ([], "exhausted")
        project = learner.project
        return Plan(project.settings["revision"], len(project.timings), rows, set(), reason)

    monkeypatch.setattr(ProjectLearner, "plan", plan)
    with application(monkeypatch) as app:
        site = Site(app)
        site.client.get(ann)
        eventually(lambda: "ann" in planned)
        assert "No row is left for you" in site.look(bob).page
        assert desk_of(site.client.get(ann).text).row == "010"
        assert "could not be chosen" in site.look(cat).page


def test_the_page_follows_the_command_line(cli, site):
    [link] = invite("ann")
    shown = site.look(link)
    sheet = ask(cli, "-n 200")
    while shown.row:  # a batch leaves out the few rows that its others cover
        assert shown.row not in sheet["id"].tolist()
        site.post(link, entry=shown.entry, label="good")
        shown = site.look(link)
    assert "are with colleagues" in shown.page
    cli("label release project")
    shown = eventually(lambda: (seen := site.look(link)).row and seen)
    cli("label set project --horizon 1")
    site.post(link, entry=shown.entry, label="good")
    assert eventually(lambda: "cost more than they would save" in site.look(link).page)


def test_nobody_waits_for_a_refit_and_a_second_opinion_is_bought_once(cli, truth, monkeypatch):
    ann, bob, cat = invite("ann", "bob", "cat")
    tell(cli, truth[["010"]].reset_index(), "--labeler ann")
    with open_project(Path("project")) as project:
        wanted = Plan(project.settings["revision"], len(project.timings), [10, 11, 12], {10}, None)
    planned, may_finish = set(), threading.Event()

    def plan(_, size, labeler):
        """Each plan wants a second opinion on row 10, and a labeler's second plan never ends."""
        if labeler in planned:
            may_finish.wait(120)
        planned.add(labeler)
        return wanted if labeler == "ann" else wanted._replace(rows=[10])

    monkeypatch.setattr(ProjectLearner, "plan", plan)
    with application(monkeypatch) as app:
        site = Site(app)
        site.client.get(cat)
        eventually(lambda: "cat" in planned)
        site.client.get(bob)
        eventually(lambda: "bob" in planned)
        first, second = site.look(ann), site.look(bob)
        assert (first.row, second.row) == ("011", "010")
        assert not re.search(r"\bann\b", second.page)
        assert site.post(bob, entry=second.entry, label="good").row == "012"
        assert desk_of(site.client.get(cat).text).state == "waiting"
        may_finish.set()


def test_an_audit_is_hidden_from_labelers_and_measured_for_the_owner(cli, site, truth):
    [link] = invite("ann")
    assert "Not measured yet" in site.overview()
    for _ in range(2):  # a double click
        site.own("audit", size=30, drawn=0, confirmed="yes")
    pages = []
    while len(pages) < 30 or status(cli, "audit")[0]["needed"]:
        for _ in range(30):
            pages.append(shown := site.look(link))
            site.post(link, entry=shown.entry, label=truth[shown.row])
    audited = answers(cli)["audit"].tolist()
    assert (audited.count("True"), "False" in audited[:30]) == (30, True)
    varying = r'>[^<]*<|\d+|data-recent="[^"]*"'
    shapes = {re.sub(varying, "", seen.page.partition('id="recent"')[0]) for seen in pages[1:]}
    assert len(shapes) == 1

    page, [cost] = site.overview(), status(cli, "cost")
    assert f'"figure">{cost["estimate"]:.3g}<' in page
    assert "<polyline" in page
    assert f'"Answers">{len(pages)}<' in page


def test_classes_get_their_own_letters_and_keep_their_keys():
    assert keys.assign(["0", "1", "Other", "b"]) == {"0": "0", "1": "1", "b": "b", "Other": "2"}
    assert keys.assign(list("ABCDEFGHIJKLS")) == {name: name.lower() for name in "ABCDEFGHIJKLS"}
    before = keys.assign(["good", "bad"])
    assert keys.assign(["good", "bad", "awful"], before) == {"awful": "3", "bad": "1", "good": "2"}
    many = keys.assign(sorted([*map(str, range(150)), "other"]), before)
    assert list(many.items())[8:11] == [("8", "8"), ("9", "9"), ("10", "10")]
    assert len(set(many.values())) == 151


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("iPhone 15 \u0644\u0627 \u064a\u0639\u0645\u0644", "rtl"),
        ("\u05e9\u05dc\u05d5\u05dd is how they greet", "ltr"),
        ("\u20ac 15", "ltr"),
    ],
)
def test_a_text_runs_in_the_direction_of_most_of_its_words(text, expected):
    assert direction(text) == expected


def test_serve_says_what_is_missing(cli, monkeypatch):
    assert "no project" in cli("label serve project --port 0", status=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0" in cli(f"label serve x --port {taken.getsockname()[1]}", status=2).err
    monkeypatch.setattr("csframe.utils.errors.find_spec", lambda _: None)
    assert 'pip install ".[web]"' in cli("label serve project", status=2).err


def fetch(address, **form):
    """As the page's script does: try until the server answers."""

    def attempt():
        body = urllib.parse.urlencode(form).encode() if form else None
        with (
            suppress(ConnectionError, http.client.HTTPException, urllib.error.URLError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                address, body
            ) as page,
        ):
            return desk_of(page.read().decode())
        return None

    return eventually(attempt)


def test_ten_labelers_and_kill_9_lose_nothing_share_no_row_and_keep_the_budget(cli):
    start(cli, "--id id --horizon inf --budget 80")
    names = [f"labeler {n}" for n in range(10)]
    paths, acknowledged = invite(*names), []

    def work(name, address):
        shown = fetch(address)
        while shown.state != "done":
            if shown.row:
                row, shown = shown.row, fetch(address, entry=shown.entry, label="good")
                assert "aved" in shown.outcome.replace("not saved", "")
                acknowledged.append((name, row))
            else:
                time.sleep(0.2)
                shown = fetch(address)

    with ThreadPoolExecutor(10) as team:
        with served() as (server, address):
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{40}", address)
            origin = address.partition("/?")[0]
            jobs = [
                team.submit(work, n, origin + path) for n, path in zip(names, paths, strict=True)
            ]
            deadline = time.monotonic() + 120
            while len(acknowledged) < 25 and time.monotonic() < deadline:
                time.sleep(0.001)
            server.kill()
            assert server.stdout.read() == ""  # it ends only once the model's process has too
        before = set(acknowledged)
        assert 25 <= len(before) < 80
        assert before <= set(map(tuple, answers(cli)[["labeler", "id"]].to_numpy()))
        with served(f"label serve project --port {origin.rpartition(':')[2]}"):
            for job in jobs:
                job.result()

    given = answers(cli)
    assert sorted(map(tuple, given[["labeler", "id"]].to_numpy())) == sorted(acknowledged)
    assert status(cli, "spent", "pending") == (80, 0)
    assert len(given) == 80
    with open_project(Path("project")) as project:  # a row goes out again only with its answer in
        for row, count in Counter(map(int, given["id"])).items():
            assert [entry.event for _, entry in project.row_events(row)] == [
                "asked",
                "answered",
            ] * count
