"""The command line: a thin layer over the library.

Commands import what they need when they run, so that `--help` answers at once.
"""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from csframe.cli import (
    compare,
    demo,
    evaluate,
    export,
    labeling,
    models,
    monitor,
    plugins,
    simulate,
)
from csframe.cli.console import say
from csframe.cli.options import make_app
from csframe.utils.errors import InputError

app = make_app()
app.command()(demo.demo)
app.command()(models.fit)
app.command()(models.predict)
app.command()(evaluate.evaluate)
app.command()(compare.compare)
app.command()(simulate.simulate)
app.command()(monitor.monitor)
app.command()(export.export)
app.command()(plugins.plugins)
app.add_typer(labeling.app, name="label")


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"csframe {version('csframe')}")
        raise typer.Exit


@app.callback()
def _csframe(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decide at the lowest cost, and buy only the labels worth their price.

    \b
    Example:
      csframe demo
      csframe fit loans.csv --target outcome --costs costs.csv -o loans.model
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An error in the user's input gives one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    # The libraries make many lasting objects. Scanning them for garbage, as they are imported and
    # again at exit, would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"note: {message}")
        try:
            app(arguments, prog_name="csframe")
        except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                say(f"error: {error.filename}: {error.strerror}")
            else:
                say(f"error: {error}")
            sys.exit(2)
