"""The pages in a real browser."""

import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from labeling_support import (
    INIT,
    OWNER,
    answers,
    application,
    desk_of,
    eventually,
    invite,
    served,
    start,
    status,
)
from support import blocks

from csframe.projects import sample

pytest.importorskip("flask", reason='the pages need the extra `web`: pip install ".[web]"')
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

ROOT = Path(__file__).parents[2]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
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
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        yield context.new_page()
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
    """The id of the row that is shown, once the page takes an answer for it."""
    # A first plan may have to compile its kernels, at a low priority, beside the other tests.
    page.wait_for_selector("body:has(#row-id) #answer:not([aria-busy])", timeout=180_000)
    return page.locator("#row-id").inner_text()


def strike(page, *keys):
    for key in keys:
        page.keyboard.press(key) if len(key) == 1 or key[0].isupper() else page.keyboard.type(key)


def press(page, *keys):
    """Answer the row that is shown, and wait for another."""
    row = row_on(page)
    strike(page, *keys)
    expect(page.locator("#row-id")).not_to_have_text(row)
    return row


def tab_to(page, selector):
    for _ in range(60):
        if page.locator(f"{selector}:focus").count():
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {selector}")


def unlabelled_controls(page):
    return re.findall(
        r"- (?:button|textbox|searchbox|combobox|checkbox|radio|link)(?::.*)?$",
        page.locator("body").aria_snapshot(),
        re.M,
    )


def given(cli):
    return answers(cli)[["id", "label"]].to_numpy().tolist()


SAVES = re.compile(r"/label\?.*receipt=")


@contextmanager
def slow_save(page):
    """Hold back the answer that the block gives, until the block ends."""
    held = []
    page.route(SAVES, lambda route: held.append(route), times=1)
    yield
    expect(page.locator("#outcome")).to_have_text("Saving\u2026")
    eventually(lambda: page.evaluate("1") and held)[0].continue_()


def test_labeling_by_keyboard_alone_with_labelled_controls(cli, browser, monkeypatch):
    Path("guide.md").write_text("Mind the **income**.")
    start(cli, "--id id --budget 3 --horizon inf --guide guide.md")
    [link] = invite("ann")
    with listening(monkeypatch) as origin, tab(browser, origin) as page:
        page.goto(link)
        first = press(page, "1")
        skipped = press(page, "s")
        row_on(page)
        page.locator("body").dispatch_event("keydown", {"key": "\u0639", "code": "KeyU"})
        expect(page.locator("#outcome")).to_have_text(f"Undone: your skip for row {skipped}.")

        row_on(page)
        strike(page, "?")
        expect(page.get_by_role("dialog")).to_contain_text("Mind the income.")
        strike(page, "1", "Escape", "!", "1 or 2?")
        assert unlabelled_controls(page) == []
        strike(page, "Tab", "Enter")
        expect(page.locator("#outcome")).to_contain_text("has gone to the owner")
        assert press(page, "2") == skipped
        assert given(cli) == [[first, "bad"], [skipped, "good"]]
        assert unlabelled_controls(page) == []

        tab_to(page, "#open-history")
        strike(page, "Enter")
        expect(page.get_by_role("searchbox", name="Text, id or class")).to_be_focused()
        tab_to(page, ".replies li:last-child a")
        strike(page, "Enter")
        expect(page.locator("#row .banner")).to_contain_text("You answered bad")
        page.wait_for_load_state()
        tab_to(page, "button[value=good]")
        assert press(page, "Enter") == first
        row_on(page)
        strike(page, "1")
        expect(page.locator("#row")).to_contain_text("nothing more worth labeling")
        expect(page.locator("#progress")).to_contain_text("3 today · 3 in all · earned 3")

        page.goto(f"/?token={OWNER}")
        expect(page.locator("#flags")).to_contain_text("1 or 2?")
        assert unlabelled_controls(page) == []
        tab_to(page, "[aria-label='Price of ann']")
        strike(page, "2.5")
        cli("label set project --budget 9")
        cli("label ask project -n 2 --labeler ann")
        expect(page.locator("[data-name=Reserved]").first).to_have_text(
            "2"
        )  # with the cursor in it
        strike(page, "Enter")
        eventually(lambda: status(cli, "prices") == ({"ann": 2.5},))


def test_no_key_or_click_answers_a_row_that_was_not_on_the_screen(cli, browser, monkeypatch):
    start(cli, "--id id --horizon inf")
    [link] = invite("ann")
    with listening(monkeypatch) as origin, tab(browser, origin) as page:
        page.goto(link)
        rows = [row_on(page)]
        with slow_save(page):
            strike(page, "1", "2", "s")
        expect(page.locator("#row-id")).not_to_have_text(rows[-1])

        rows.append(row_on(page))
        page.evaluate(  # the second stroke comes just as the next row appears
            """new MutationObserver((_, observer) => {
                observer.disconnect();
                const stroke = new KeyboardEvent("keydown", {key: "1", bubbles: true});
                requestAnimationFrame(() => document.body.dispatchEvent(stroke));
            }).observe(document.getElementById("row"), {childList: true})"""
        )
        press(page, "1")
        rows.append(row_on(page))
        page.get_by_role("button", name="good").first.click(click_count=2, delay=150)
        expect(page.locator("#row-id")).not_to_have_text(rows[-1])
        rows.append(row_on(page))
        strike(page, "Space", "Enter")

        Path("costs.csv").write_text("actual,good,bad,awful\ngood,0,1,1\nbad,5,0,1\nawful,5,1,0\n")
        cli("label set project --costs costs.csv")
        row_on(page)
        strike(page, "2")
        expect(page.locator("#notices")).to_contain_text("on a new key: awful (3).")
    assert given(cli) == [*map(list, zip(rows, ["bad", "bad", "good", "good"], strict=True))]


def test_150_classes_and_markup_on_a_wide_screen_and_a_phone_both_ways(cli, browser, monkeypatch):
    classes = [f"topic_{n:03}" for n in range(147)] + ["card_top_up", "Zürich transfer", MARKUP]
    costs = pd.DataFrame([[int(a != b) for b in classes] for a in classes], classes, classes)
    costs.to_csv("costs.csv", index_label="actual")
    texts = [f"{MARKUP} {n} {'w' * 300} {'and so on ' * 300}" for n in range(14)]
    table = {"id": range(14), "body": texts, "<b>": MARKUP + " and more" * 3000}
    pd.DataFrame(table).to_csv("pool.csv", index=False)
    described = {"class": ["topic_077"], "description": [f"Stolen wallets {MARKUP}"]}
    pd.DataFrame(described).to_csv("classes.csv", index=False)
    cli(f"{INIT} --id id --text body --show <b> --horizon inf --classes classes.csv")
    [link] = invite(MARKUP)
    with listening(monkeypatch) as origin:
        with tab(browser, origin) as page:
            page.goto(link)
            press(page, "tarnsfer zur", "Enter")
            press(page, "topup", "Enter")
            press(page, "walets", "Enter")
            press(page, "Shift+ArrowLeft", "topic 14", "ArrowDown", "Enter")
            press(page, "topic 1", "Enter")  # the recent one is first
            press(page, "ArrowRight")
            row = row_on(page)
            with slow_save(page):
                strike(page, "nonsense", "Enter", "Escape", "onerror", "Enter", "1")
            expect(page.locator("#row-id")).not_to_have_text(row)
            row_on(page)
            strike(page, "3", "Enter")
            expect(page.locator("#match")).to_contain_text("began typing before")
            press(page, "13", "Enter")
            assert [label for _, label in given(cli)] == [
                *("Zürich transfer", "card_top_up", "topic_077", "topic_141", "topic_141"),
                *(MARKUP, "topic_010"),
            ]
            expect(page.locator(".text")).to_contain_text(MARKUP)
            light = page.evaluate("getComputedStyle(document.body).backgroundColor")

        phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
        with tab(browser, origin, color_scheme="dark", **phone) as page:
            for address, part in [
                (f"/?token={OWNER}", "#labelers"),
                (link.replace("label", "guide"), "#guide"),
                (link.replace("label", "history"), ".replies"),
                (link, "#row .note"),
            ]:
                page.goto(address)
                expect(page.locator(part)).to_contain_text(MARKUP)
                assert page.locator("img").count() == 0
                assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
            assert page.locator(".note").bounding_box()["height"] < 300
            assert page.locator("#answer").bounding_box()["y"] > 640 / 2
            page.get_by_role("button", name="Hide classes").tap()
            assert page.locator("#answer").bounding_box()["height"] < 70
            page.get_by_role("button", name="Show classes").tap()
            for width, height, label in [(360, 640, "topic_100"), (640, 360, "topic_101")]:
                page.set_viewport_size({"width": width, "height": height})
                row_on(page)
                expect(page.locator("#skip")).to_be_in_viewport()
                page.locator(f"button[value={label}]").tap()
                expect(page.locator("#outcome")).to_have_text(f"Saved: {label}")
            text, panel = (page.locator(part).bounding_box() for part in ("#row", "#answer"))
            assert text["x"] + text["width"] <= panel["x"] < panel["x"] + panel["width"] <= 640


def test_two_tabs_keep_their_answers_through_an_outage_and_a_gateway(cli, browser, monkeypatch):
    start(cli, "--id id --horizon inf")
    [link] = invite("ann")
    with listening(monkeypatch) as origin, tab(browser, origin) as one:
        one.goto(link)
        corrected = press(one, "1")
        other = one.context.new_page()
        other.goto(link)
        other.locator(".replies a").click()
        expect(other.locator("#row-id")).to_have_text(corrected)
        fresh = row_on(one)

        one.context.set_offline(True)
        for page in (one, other):
            row_on(page)
            strike(page, "2")
            expect(page.locator("#trouble")).to_contain_text("kept in this browser")
            expect(page.locator("#picker")).to_have_css("opacity", "0.4")
        one.close()
        gateway = []
        other.route(SAVES, lambda route: gateway.append(route.fulfill(body="<p>Log in to Wi-Fi")))
        other.context.set_offline(False)
        eventually(lambda: other.evaluate("1") and len(gateway) > 1)
        other.goto("about:blank")
        other.unroute(SAVES)
        assert len(given(cli)) == 1

        [new_link] = invite("ann")
        other.goto(new_link)
        other.wait_for_function("() => !Object.keys(localStorage).join().includes('unsent')")
        expect(other.locator("#trouble")).to_be_hidden()
    assert given(cli) == [[corrected, "bad"], [fresh, "good"], [corrected, "good"]]
    assert status(cli, "spent") == (2,)


@contextmanager
def reverse_proxy(upstream):
    """nginx on loopback, configured as the manual says. It gives its own address."""
    manual = (ROOT / "docs" / "labeling-page.md").read_text("utf-8")
    location = re.search(r"location /labels/ \{.*\}", manual)[0]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{name}_temp_path {name};" for name in folders)
        + f"server {{ listen 127.0.0.1:{port};"
        + location.replace("http://127.0.0.1:8642", upstream)
        + "}}"
    )
    with subprocess.Popen([NGINX, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            assert eventually(lambda: Path("nginx.pid").exists() or nginx.poll()) is True
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.terminate()


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_both_pages_work_behind_a_reverse_proxy_under_a_path(cli, browser, monkeypatch):
    start(cli, "--id id --horizon inf")
    with (
        listening(monkeypatch) as upstream,
        reverse_proxy(upstream) as proxy,
        tab(browser, f"{proxy}/labels/") as page,  # which fails on a request outside that path
    ):
        page.goto(f"?token={OWNER}")
        page.get_by_label("Name", exact=True).fill("ann")
        page.get_by_label("Price of an answer").fill("two")
        page.get_by_role("button", name="Invite").click()
        expect(page.locator("#error")).to_contain_text("must be a number")
        expect(page).to_have_url(f"{proxy}/labels/?token={OWNER}")
        page.get_by_label("Price of an answer").fill("2")
        page.get_by_role("button", name="Invite").click()
        expect(page.locator(".invitation")).to_contain_text(f"{proxy}/labels/label?token=")
        page.goto(page.locator(".invitation").inner_text())
        row = press(page, "1")
        page.get_by_role("link", name="History").click()
        expect(page.locator(".replies")).to_contain_text(row)

        page.goto(f"?token={OWNER}")
        with page.expect_download() as download:
            page.get_by_role("link", name="Every answer").click()
        assert ",ann," in Path(download.value.path()).read_text()
        page.get_by_role("button", name="Remove").click()
        page.get_by_role("button", name="Remove ann").click()
        expect(page.locator("#labelers")).to_contain_text("ann removed")
    assert status(cli, "spent", "pending") == (2, 0)


def test_the_demo_from_an_invitation_to_the_labels(cli, browser):
    with served("demo --label") as (server, address):
        with tab(browser, address.partition("/?")[0]) as page:
            page.goto(address)
            page.get_by_label("Name", exact=True).fill("ann")
            page.get_by_label("Price of an answer").fill("2")
            page.get_by_role("button", name="Invite").click()
            page.locator(".invitation").click()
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
        press(page, str(sorted(sample.COSTS).index(truth[row_on(page)]) + 1))
        for _ in range(44):  # posted directly, since the page leaves time to read each row
            shown = eventually(
                lambda: (seen := desk_of(page.request.get(page.url).text())).row and seen
            )
            page.request.post(page.url, form={"entry": shown.entry, "label": truth[shown.row]})
    assert cli(export).err.startswith("Saved tickets.model, fitted on 45 labels.")
    cli(predict)
    routed = pd.read_csv("routed.csv")
    assert (routed["prediction"] == routed["id"].map(truth)).mean() > 0.8
