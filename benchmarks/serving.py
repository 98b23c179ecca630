"""From an answer to the next row on the labeling page: python benchmarks/serving.py

It makes a project of generated texts, serves it on loopback, and lets a team answer at a steady
pace while the model is refitted. In the same seconds it times the least that an answer could take:
a static file from the same server, plus one commit to a SQLite file on the same disk.
"""

import argparse
import http.client
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import polars as pl
from datasets import table_head, table_row

from csframe.projects import links
from csframe.projects.opening import open_project
from csframe.projects.project import Answer
from csframe.projects.store import Store

CSFRAME = [sys.executable, "-m", "csframe"]
CLASSES, LABELERS, PACE = 77, 10, 2.0
PATIENCE = 60  # seconds for one row, after which the run is given up


def make_project(folder, size):
    """Texts of 12 made-up words, a third of them typical of the class. Gives the true labels."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghiklmnoprstuvwy"))
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(5_000)])
    y = rng.integers(CLASSES, size=size)
    common = (rng.zipf(1.3, (size, 8)) - 1) % len(words)
    typical = 1_000 + 30 * y[:, None] + rng.integers(50, size=(size, 4))
    texts = [" ".join(row) for row in words[rng.permuted(np.hstack([common, typical]), axis=1)]]
    names = np.array([f"topic {k}" for k in range(CLASSES)])
    pl.DataFrame({"body": texts, "topic": None}).write_csv(folder / "texts.csv")
    costs = rng.uniform(1, 10, (CLASSES, CLASSES)).round(1) * (1 - np.eye(CLASSES))
    table = {"actual": names} | dict(zip(names.tolist(), costs.T, strict=True))
    pl.DataFrame(table).write_csv(folder / "costs.csv")
    init = "label init project texts.csv --target topic --costs costs.csv --text body --horizon inf"
    subprocess.run([*CSFRAME, *init.split()], cwd=folder, check=True, capture_output=True)
    return names[y].tolist()


def fetch(connection, path, **form):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    connection.request("POST" if form else "GET", path, urlencode(form) or None, headers)
    response = connection.getresponse()
    page = response.read().decode()
    if response.status != 200:
        raise RuntimeError(page)
    return page


def next_row(connection, path, **form):
    """The entry and the row that the page shows next, and whether it had to wait for a plan."""
    page, waited, deadline = fetch(connection, path, **form), False, time.monotonic() + PATIENCE
    while not (row := re.search(r'id="row-id">(\d+)', page)):
        if time.monotonic() > deadline:
            raise RuntimeError(f"no row came in {PATIENCE} seconds")
        time.sleep(0.3)  # as the page's script does
        page, waited = fetch(connection, path), True
    return re.search(r'name="entry" value="(\d+)', page)[1], int(row[1]), waited


def paced(step, count, pace, start):
    """What each of `count` steps took, and what it gave."""
    results = []
    for number in range(count):
        time.sleep(max(0, start + number * pace - time.monotonic()))
        began = time.perf_counter()
        given = step()
        results.append((time.perf_counter() - began, given))
    return results


class Labeler:
    def __init__(self, address, token, truth):
        self.connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
        self.path, self.truth = f"/label?token={token}", truth
        self.entry, self.row, _ = next_row(self.connection, self.path)

    def answer(self):
        form = {"entry": self.entry, "label": self.truth[self.row]}
        self.entry, self.row, waited = next_row(self.connection, self.path, **form)
        return waited


def stage(team, address, scratch, seconds, rng):
    """Milliseconds for each answer and for each floor, and how many answers waited for a plan."""
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)

    def floor():
        fetch(connection, f"/static/live.js?{address.query}")
        with scratch.transaction():
            scratch.run("INSERT INTO history (labeled, spent, risk) VALUES (0, 0, 0)")

    count, start = int(seconds / PACE), time.monotonic()
    with closing(connection), ThreadPoolExecutor(len(team) + 1) as threads:
        floors = threads.submit(paced, floor, count * len(team), PACE / len(team), start)
        jobs = [
            threads.submit(paced, one.answer, count, PACE, start + rng.uniform(0, PACE))
            for one in team
        ]
        times, waited = zip(*(result for job in jobs for result in job.result()), strict=True)
        return 1000 * np.array(times), 1000 * np.array([t for t, _ in floors.result()]), sum(waited)


def run(folder, size, label_counts, seconds):
    truth, rng = make_project(folder, size), np.random.default_rng(1)
    with Store.creating(folder / "scratch"):
        pass
    serve = [*CSFRAME, "label", "serve", "project", "--port", "0"]
    with (
        open_project(folder / "project") as project,
        closing(Store(folder / "scratch")) as scratch,
        subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            address = urlsplit(server.stdout.readline().strip())
            with project.writing():
                tokens = [links.invite(project, f"labeler {n}") for n in range(LABELERS)]
            team = [Labeler(address, token, truth) for token in tokens]
            table_head(
                *("labels", "answers", "answer, median ms", "answer, 95th ms"),
                *("floor, 95th ms", "ratio", "waited for a plan"),
            )
            for labels in label_counts:
                with project.writing():
                    free = [
                        row for row in rng.permutation(size).tolist() if project.ledger.is_free(row)
                    ]
                    for row in free[: max(0, labels - len(project.ledger.labeled()))]:
                        project.record_answer(Answer(row, truth[row]))
                times, floors, waited = stage(team, address, scratch, seconds, rng)
                figures = np.median(times), np.quantile(times, 0.95), np.quantile(floors, 0.95)
                spelt = [f"{figure:.1f}" for figure in (*figures, figures[1] / figures[2])]
                table_row(f"{labels:,}", str(len(times)), *spelt, str(waited))
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--labels", type=int, nargs="+", default=[0, 1_000, 10_000])
    parser.add_argument("--seconds", type=float, default=40, help="at each number of labels")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        run(Path(temporary), arguments.texts, arguments.labels, arguments.seconds)
