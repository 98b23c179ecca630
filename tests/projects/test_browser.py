"""The pages in a real browser."""

import re
import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from labeling_support import INIT, OWNER, answers, application, invite, served, start, status
from support import blocks

from csframe.projects import sample

pytest.importorskip("flask", reason='the pages need the extra `web`: pip install ".[web]"')
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

ROOT = Path(__file__).parents[2]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '<img src=x onerror="document.title=1">{{ 7 * 7 }}</p>'
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def tab(browser, origin, **options):
    """A page whose script must not fail, and which must load nothing from elsewhere."""
    faults = []
    with browser.new_context(base_url=origin, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        yield page
    assert faults == []


@contextmanager
def listening(monkeypatch):
    import waitress

    with application(monkeypatch) as app, socket.create_server(("127.0.0.1", 0)) as listener:
        server = waitress.create_server(app, sockets=[listener])
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(server.close)
        thread.join(10)


def row_on(page):
    return page.locator("#row-id").inner_text(timeout=60_000)


def press(page, *keys):
    """Answer the row that is shown, and wait for another."""
    row = row_on(page)
    for key in keys:
        page.keyboard.press(key) if len(key) == 1 or key[0].isupper() else page.keyboard.type(key)
    expect(page.locator("#row-id")).not_to_have_text(row)
    return row


def given(cli):
    return answers(cli)[["id", "label"]].to_numpy().tolist()


def test_labeling_by_keyboard_alone_and_a_double_click(cli, browser, monkeypatch):
    start(cli, "--id id --budget 3 --horizon inf")
    [link] = invite("ann")
    with listening(monkeypatch) as origin, tab(browser, origin) as page:
        page.goto(link)
        first = press(page, "1")
        skipped = press(page, "s")
        press(page, "u")
        assert press(page, "2") == skipped
        assert given(cli) == [[first, "bad"], [skipped, "good"]]

        for _ in range(20):
            if page.locator("#recent li:last-child a:focus").count():
                break
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#row .banner")).to_contain_text("You answered bad")
        page.wait_for_load_state()
        assert press(page, "2") == first

        last = row_on(page)
        cli("label set project --budget 4")
        page.get_by_role("button", name="bad").click(click_count=2, delay=150)
        expect(page.locator("#row-id")).not_to_have_text(last)
        assert given(cli)[2:] == [[first, "good"], [last, "bad"]]
        row_on(page)
        page.keyboard.press("1")
        expect(page.locator("#row")).to_contain_text("nothing more worth labeling")


def test_150_classes_and_markup_on_a_wide_screen_and_a_dark_phone(cli, browser, monkeypatch):
    classes = [f"topic_{n:03}" for n in range(148)] + ["Zürich transfer", MARKUP]
    costs = pd.DataFrame([[int(a != b) for b in classes] for a in classes], classes, classes)
    costs.to_csv("costs.csv", index_label="actual")
    texts = [f"{MARKUP} {n} {'w' * 300} {'and so on ' * 300}" for n in range(8)]
    pd.DataFrame({"id": range(8), "body": texts, "<b>": MARKUP}).to_csv("pool.csv", index=False)
    cli(f"{INIT} --id id --text body --show <b> --horizon inf")
    [link] = invite(MARKUP)
    with listening(monkeypatch) as origin:
        with tab(browser, origin) as page:
            page.goto(link)
            press(page, "trans zur", "Enter")
            press(page, "12", "Enter")
            press(page, "topic 14", "ArrowDown", "Enter")
            press(page, "ArrowRight")
            press(page, "nonsense", "Enter", "Escape", "onerror", "Enter")
            expected = ["Zürich transfer", "topic_010", "topic_141", MARKUP]
            assert [label for _, label in given(cli)] == expected
            expect(page.locator(".text")).to_contain_text(MARKUP)
            light = page.evaluate("getComputedStyle(document.body).backgroundColor")

        phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
        with tab(browser, origin, color_scheme="dark", **phone) as page:
            for address, part in ((f"/?token={OWNER}", "#labelers"), (link, "#row dd")):
                page.goto(address)
                expect(page.locator(part)).to_contain_text(MARKUP)
                assert page.locator("img").count() == 0
                assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
            expect(page.locator("#skip")).to_be_in_viewport()
            page.get_by_role("button", name="topic_100").tap()
            expect(page.locator("#outcome")).to_have_text("Saved: topic_100")


def test_an_answer_is_kept_while_the_server_is_down(cli, browser, monkeypatch):
    start(cli, "--id id --horizon inf")
    [link] = invite("ann")
    with listening(monkeypatch) as origin, tab(browser, origin) as page:
        page.goto(link)
        rows = []
        for leave in (False, True):
            rows.append(row_on(page))
            page.context.set_offline(True)
            page.keyboard.press("1")
            expect(page.locator("#trouble")).to_contain_text("kept here and will be sent again")
            page.keyboard.press("2")
            assert (row_on(page), len(given(cli))) == (rows[-1], len(rows) - 1)
            if leave:
                page.goto("about:blank")
            page.context.set_offline(False)
            if leave:
                page.goto(link)
            expect(page.locator("#outcome")).to_have_text("Saved: bad")
            expect(page.locator("#row-id")).not_to_have_text(rows[-1])
            expect(page.locator("#trouble")).to_be_hidden()
    assert given(cli) == [[row, "bad"] for row in rows]
    assert status(cli, "spent") == (2,)


def test_the_demo_from_an_invitation_to_the_labels(cli, browser):
    with served("demo --label") as (server, address):
        with tab(browser, address.partition("/?")[0]) as page:
            page.goto(address)
            page.get_by_label("Name").fill("ann")
            page.get_by_label("Price of an answer").fill("2")
            page.get_by_role("button", name="Invite").click()
            page.goto(page.locator(".invitation").inner_text())
            row = press(page, "5")
            page.goto(address)
            expect(page.locator("#labelers [data-name=Spent]")).to_have_text("2")
            with page.expect_download() as download:
                page.get_by_role("link", name="Labels, CSV").click()
            labels = pd.read_csv(Path(download.value.path()))
            assert labels[["id", "team"]].to_numpy().tolist() == [[row, "safety"]]
        server.terminate()
        assert server.wait() == 0


def test_the_readmes_tickets_from_raw_text_to_a_model(cli, browser):
    shutil.copytree(ROOT / "docs" / "examples", ".", dirs_exist_ok=True)
    [commands] = (block for block in blocks(ROOT / "README.md", "sh") if "label serve" in block)
    init, serve, export, predict = re.findall(r"^csframe ([^#\n]*)", commands, re.M)
    truth = {number: team for number, _, _, team in sample.tickets(500)}
    cli(init)
    assert "gives every row the same decision" in cli(export).err
    with (
        served(f"{serve} --port 0") as (_, address),
        tab(browser, address.partition("/?")[0]) as page,
    ):
        page.goto(address)
        expect(page.locator("#missing-classes")).to_contain_text("No row is labeled yet")
        page.get_by_role("link", name="Label rows yourself").click()
        for _ in range(45):
            press(page, str(sorted(sample.COSTS).index(truth[row_on(page)]) + 1))
    assert cli(export).err.startswith("Saved tickets.model, fitted on 45 labels.")
    cli(predict)
    routed = pd.read_csv("routed.csv")
    assert (routed["prediction"] == routed["id"].map(truth)).mean() > 0.8
