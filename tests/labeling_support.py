"""What the tests of labeling projects and of their pages share."""

import html
import io
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

INIT = "label init project pool.csv --target label --costs costs.csv --horizon 1e6"
OWNER = "the-owners-token"
CSFRAME = [sys.executable, "-m", "csframe"]


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def start(cli, options="--id id"):
    """Start a project on data.csv with only six of its labels, and give them all by id."""
    data = pd.read_csv("data.csv", dtype=str)
    data.assign(label=data["label"][:6]).to_csv("pool.csv", index=False)
    cli(f"{INIT} {options}")
    return data.set_index("id")["label"]


def status(cli, *names):
    state = json.loads(cli("label status project --json").out)
    return tuple(state[name] for name in names)


def ask(cli, options=""):
    return read(cli(f"label ask project {options}").out)


def filled(cli, truth, n=5, options=""):
    sheet = ask(cli, f"-n {n} {options}")
    return sheet.assign(label=truth[sheet["id"]].to_numpy())


def tell(cli, sheet, options="", status=0, **saving):
    sheet.to_csv("filled.csv", index=False, **saving)
    return cli(f"label tell project filled.csv {options}", status)


def answers(cli):
    """The answers that labelers gave."""
    return read(cli("label export project --answers").out).query("labeler != ''")


def desk_of(page):
    """What a labeler's page shows."""

    def find(pattern):
        found = re.search(pattern, page, re.S)
        return found and html.unescape(found[1])

    return SimpleNamespace(
        page=page,
        state=find(r'data-state="(\w+)"'),
        row=find(r'id="row-id">(.*?)<'),
        entry=find(r'name="entry" value="(\d+)"'),
        undo=find(r'name="undo" value="(\d*)"'),
        outcome=find(r'id="outcome".*?>(.*?)</p>'),
    )


def eventually(check, seconds=120):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


@contextmanager
def served(command="label serve project --port 0"):
    """A real server on loopback, and the owner's address."""
    with subprocess.Popen(
        [*CSFRAME, *command.split()], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()


@contextmanager
def application(monkeypatch, host="127.0.0.1"):
    """The pages of the project, with the model on a thread, which starts sooner than a process."""
    from csframe.projects.web import app, worker

    monkeypatch.setattr(worker.Worker, "_new_pool", lambda _: ThreadPoolExecutor(1))
    with app.application(Path("project"), host, OWNER) as pages:
        yield pages


def invite(*names):
    """Each labeler's path and token."""
    from csframe.projects import links
    from csframe.projects.opening import open_project

    with open_project(Path("project")) as project, project.writing():
        return [f"/label?token={links.invite(project, name)}" for name in names]


class Site:
    """The pages, through Flask's test client."""

    def __init__(self, app):
        self.app, self.client = app, app.test_client()

    def look(self, link):
        """A labeler's page, once it has a row or a verdict."""
        return eventually(
            lambda: (seen := desk_of(self.client.get(link).text)).state != "waiting" and seen
        )

    def post(self, link, **form):
        response = self.client.post(link, data=form)
        assert response.status_code == 200, response.text
        return desk_of(response.text)

    def own(self, path, status=303, **form):
        """Post one of the owner's forms, and give the text of the reply."""
        response = self.client.post(f"/{path}{'?&'['?' in path]}token={OWNER}", data=form)
        assert response.status_code == status, response.text
        return response.text

    def overview(self):
        """The owner's page, once its figures are current."""
        return eventually(
            lambda: 'fresh="true"' in (page := self.client.get(f"/?token={OWNER}").text) and page
        )


def text_of(page, part=None):
    """What a page says, or its element with the id `part`, with single spaces."""
    if part:
        tag = re.search(rf'<(\w+) id="{part}"', page)[1]
        page = re.search(rf'<{tag} id="{part}".*?</{tag}>', page, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
