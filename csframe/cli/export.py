"""`csframe export`."""

from pathlib import Path
from typing import Annotated

import typer

from csframe.cli import options as o
from csframe.cli import paths
from csframe.cli.console import say


def export(
    model: o.Model,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE.onnx", help="Where to write the ONNX file."),
    ],
) -> None:
    """Write a model as ONNX, from the raw columns to the decision, to run without Python.

    \b
    Example:
      csframe export loans.model -o loans.onnx
    """
    from csframe.io.onnx_graph.export import export as write
    from csframe.io.storage import archive

    paths.check_output(output, model)
    write(archive.read_fitted(model)[0], output)
    say(f"Saved {output}. Its decisions were checked against the model's.")
