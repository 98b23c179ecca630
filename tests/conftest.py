import shlex
import signal
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support import loans

from csframe.cli import main
from csframe.registry import registry

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_plugins(monkeypatch):
    """What a test registers is gone after it."""
    monkeypatch.setattr(registry.installed(), "plugins", list(registry.installed().plugins))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds data.csv and costs.csv."""
    monkeypatch.chdir(tmp_path)
    frame, y = loans()
    frame.insert(0, "id", [f"{n:03}" for n in range(len(y))])
    frame.assign(label=y).to_csv("data.csv", index=False)
    (tmp_path / "costs.csv").write_text("actual,good,bad\ngood,0,1\nbad,5,0\n")

    def run(line, status=0):
        capsys.readouterr()
        code = 0
        try:
            main(shlex.split(line))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def in_shards(monkeypatch):
    """A Dask frame of over 5,000 rows is fitted in shards, as a large one is."""
    monkeypatch.setattr("csframe.classifiers.partitions._MAX_COLLECTED_CELLS", 0)
