"""`csframe label serve`, and the demo of it."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from csframe.cli import options as o
from csframe.cli.console import say
from csframe.utils.errors import require_extra


def serve(
    project: o.ProjectFile,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 opens it to a network.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 8642,
) -> None:
    """Serve a page for each labeler, and one for the owner, whose address it prints.

    \b
    Example:
      csframe label serve loans.db
    """
    _require_web()
    from csframe.projects.web import access, app

    def announce(address: str) -> None:
        print(address, flush=True)
        say("That is the owner's page. Keep its address to yourself, and invite labelers there.")
        if access.is_loopback(host):
            say("Only this computer can reach it; see --host. Ctrl-C stops the server.")
        else:
            say("warning: the network can reach it, and nothing is encrypted; put it behind TLS")

    app.serve(project, host, port, announce)
    say("Stopped. Every answer is saved in the project.")


def demo() -> None:
    """Serve a throwaway project of generated support tickets."""
    _require_web()
    from csframe.projects import sample

    with tempfile.TemporaryDirectory() as folder:
        say("Making a project of 400 generated support tickets. It is deleted when you stop.")
        serve(sample.create(Path(folder)), "127.0.0.1", 0)


def _require_web() -> None:
    require_extra("the labeling page", "web", "flask", "waitress")
