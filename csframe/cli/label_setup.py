"""The commands that set a labeling project up: `csframe label init`, `set` and `add`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csframe.cli import console, paths, values
from csframe.cli import options as o
from csframe.cli.console import say
from csframe.utils.errors import InputError, listing, unknown

if TYPE_CHECKING:
    from csframe.projects.project import Project

Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Take this labeler's answers as true. Repeatable."),
]
Guide = Annotated[
    Path | None, typer.Option(metavar="FILE.md", help="Instructions for labelers, in Markdown.")
]
Classes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="What each class means: columns `class` and `description`."),
]


def init(
    project: o.ProjectFile,
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    id_column: Annotated[
        str | None,
        typer.Option("--id", metavar="COLUMN", help="What names a row. [default: its number]"),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Show a column to people, not the model. Repeatable."),
    ] = None,
    price: o.Price = "1",
    budget: o.Budget = None,
    horizon: o.Horizon = None,
    seed: o.Seed = 0,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    text: o.Text = None,
    encoder: o.Encoder = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    answers: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN[:CONFIDENCE_COLUMN]",
            help="A column of answers that may be wrong, such as an LLM's. Repeatable.",
        ),
    ] = None,
    trust: Trust = None,
    guide: Guide = None,
    classes: Classes = None,
) -> None:
    """Start a project on a copy of the data. Labels already in the file are free.

    \b
    Example:
      csframe label init loans.db loans.csv --target outcome --costs costs.csv --id id
    """
    from csframe.io.files.costs import read_costs
    from csframe.io.files.reader import DataFile
    from csframe.io.files.training import TrainingFile
    from csframe.projects import answer_columns, intake, store, terms
    from csframe.projects.guide import read_descriptions, read_guide

    paths.check_output(project, data, costs)
    store.check_free(project)
    limits, priced = terms.limits(budget, _horizon(horizon)), values.number_or_column(price)
    matrix = read_costs(costs, known or (), encoding=encoding, decimal=decimal)
    guide_text, described = read_guide(guide) if guide else "", {}
    if classes is not None:
        described = read_descriptions(DataFile(classes, encoding=encoding), matrix.labels or ())
    file = DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal)
    answered = answer_columns.parse(file, answers or ())
    others = [*(drop or ()), *(show or ()), id_column, priced, *answered, *answered.values()]
    training = TrainingFile.read(
        file,
        target,
        matrix,
        drop=[name for name in others if isinstance(name, str)],
        category=category or (),
        text=text or (),
        partial=True,
    )
    paths.warn_of_leaks(training)
    kinds = intake.create(
        project,
        training,
        id_column=id_column,
        price=priced,
        show=show or (),
        encoder=encoder or "ngrams",
        seed=seed,
        answers=answered,
        trusted=trust or (),
        guide=guide_text,
        descriptions=described,
        **limits,
    )
    roles = [
        *training.roles(kinds),
        *((name, "shown to people, not a feature") for name in show or ()),
    ]
    for name, confidence in answered.items():
        roles.append((name, "a labeler's answers, not a feature"))
        if confidence:
            roles.append((confidence, f"the confidence of {name}, not a feature"))
    console.show(roles, ("column", "taken as"), err=True)
    labeled = sum(label is not None for label in training.y)
    kind = "with a true label" if answered else "labeled"
    say(f"Started {project} with {len(training.y):,} rows, {labeled:,} of them {kind}.")
    if answered and not trust:
        say("Nobody is trusted yet. Name those who check answers with `csframe label set --trust`.")


def set_terms(
    project: o.ProjectFile,
    budget: o.Budget = None,
    horizon: o.Horizon = None,
    costs: o.OtherCosts = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="LABELER=AMOUNT", help="What a labeler charges. Repeatable."),
    ] = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    trust: Trust = None,
    distrust: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Undo --trust. Repeatable.")
    ] = None,
    guide: Guide = None,
    classes: Classes = None,
) -> None:
    """Change the limits, the costs, the guide or the labelers' terms. `inf` lifts a limit.

    \b
    Example:
      csframe label set loans.db --horizon 50000 --price ann=2.5 --trust ann
    """
    from csframe.projects import messages, terms
    from csframe.projects.guide import describe, read_guide
    from csframe.projects.opening import open_project

    limits, prices = terms.limits(budget, _horizon(horizon)), dict[str, float | None]()
    for name, text in values.pairs("--price", price).items():
        prices |= terms.price(name, values.number_or_column(text))
    trust, distrust = trust or [], distrust or []
    others = {
        "costs": costs,
        "prices": prices,
        "trusted labelers": trust or distrust,
        "guide": guide,
        "class descriptions": classes,
    }
    changed = [*limits, *(name for name, given in others.items() if given)]
    if not changed:
        raise InputError(
            "give --budget, --horizon, --costs, --price, --trust, --guide or --classes"
        )
    settings = limits | ({"guide": read_guide(guide)} if guide else {})
    with open_project(project) as opened:
        known, spelled = opened.names(), opened.known_names([*prices, *trust, *distrust])
        for name in distrust:
            if spelled[name] not in known:
                raise InputError(unknown("labeler", name, known, "The project has"))
        described = _set_costs(opened, costs, classes, encoding, decimal)
        with opened.writing():
            opened.change(**settings)
            describe(opened, described)
            terms.set_prices(opened, prices)
            terms.set_trust(opened, trust, True)
            terms.set_trust(opened, distrust, False)
            for name in prices:  # a price brings back a labeler who was removed
                opened.set_member("removed", spelled[name], False)
            overrun = messages.overrun(opened.ledger, limits.get("budget"))
    say(f"Changed the {' and the '.join(changed)}.")
    if new := {spelled[name] for name in trust} - {*known, *(spelled[name] for name in prices)}:
        say(f"The project had no labeler called {listing(sorted(new))} until now.")
    if overrun:
        say(f"warning: {overrun} `csframe label release` takes those rows back.")


def add(
    project: o.ProjectFile,
    more_data: o.Data,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Add rows to the pool.

    \b
    Example:
      csframe label add loans.db this-week.csv
    """
    from csframe.io.files.reader import DataFile
    from csframe.projects import intake
    from csframe.projects.opening import open_project

    with open_project(project) as opened:
        file = DataFile(more_data, encoding=encoding, sheet=sheet, decimal=decimal)
        say(f"Added {intake.add(opened, file):,} rows.")


def _set_costs(
    project: "Project",
    costs: Path | None,
    classes: Path | None,
    encoding: str | None,
    decimal: o.Mark | None,
) -> dict[str, str]:
    """Replace the costs, if given, and return the descriptions, which are checked first."""
    if costs is None and classes is None:
        return {}
    from csframe.io.files.costs import read_costs
    from csframe.io.files.reader import DataFile
    from csframe.projects import intake
    from csframe.projects.guide import read_descriptions

    matrix = None if costs is None else read_costs(costs, encoding=encoding, decimal=decimal)
    names = project.classes if matrix is None else matrix.labels or ()
    described = read_descriptions(DataFile(classes, encoding=encoding), names) if classes else {}
    if matrix is not None:
        intake.set_costs(project, matrix)
    return described


def _horizon(text: str | None) -> float | str | None:
    return None if text is None else values.number_or_column(text)
