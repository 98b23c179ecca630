"""The changes that the owner can make from their page. Each ends in a redirect back to it."""

from flask import Blueprint, redirect, request
from werkzeug import Response

from csframe.projects import accounts, flags, guide, links, messages, rulings, terms
from csframe.projects.project import OWNER, Project
from csframe.projects.web import forms
from csframe.projects.web.addresses import link
from csframe.projects.web.worker import Worker
from csframe.studies.reports.words import counted, money
from csframe.utils.errors import InputError, whole_number


def add_limits(blueprint: Blueprint, project: Project) -> None:
    """Add the routes that set the budget and the horizon."""

    @blueprint.post("/budget")
    def set_budget() -> Response:
        changed = {"budget": None} | terms.limits(budget=forms.number("budget"))
        with project.writing():
            if overrun := messages.overrun(project.ledger, changed["budget"]):
                choice = forms.confirm(
                    "Lower the budget while rows are out?",
                    overrun,
                    release="Lower it, and take the rows back",
                    keep="Lower it, and pay for those rows",
                )
                if choice == "release":
                    _release(project, project.ledger.pending())
            project.change(**changed)
        return _back()

    @blueprint.post("/horizon")
    def set_horizon() -> Response:
        is_pool = request.form.get("horizon", "").strip().lower() == "pool"
        changed = terms.limits(horizon="pool" if is_pool else forms.number("horizon"))
        with project.writing():
            project.change(horizon=changed.get("horizon"))
        return _back()


def add_team(blueprint: Blueprint, project: Project, tokens: dict[str, str]) -> None:
    """Add the routes that manage labelers. Each new link's token is put in `tokens`."""

    @blueprint.post("/invite")
    def invite() -> Response:
        if (given := forms.name()).casefold() == OWNER:
            raise InputError(f"{OWNER!r} is the name of your own answers; choose another")
        [price] = terms.price(given, forms.number("price")).values()
        with project.writing():
            name = project.known_name(given)
            old = project.settings["prices"].get(name)
            if price is not None and price != old:
                if name in project.names():
                    before = "each row's price" if old is None else money.exact(old)
                    forms.confirm(
                        f"Change the price of {name}?",
                        f"{name} is in the project already, and is paid {before} for an answer.",
                        yes=f"Pay {money.exact(price)} from now on",
                    )
                terms.set_prices(project, {name: price})
            if "trusted" in request.form:
                terms.set_trust(project, [name], True)
            if name not in links.invited(project):
                tokens[name] = links.invite(project, name)
        return _back("team")

    @blueprint.post("/relink")
    def replace_link() -> Response:
        name = forms.name()
        with project.writing():
            if name not in links.invited(project):
                raise InputError(f"{name} has no link to replace; invite them instead")
            forms.confirm(
                f"Give {name} a new link?", "Their old link stops working.", yes="Replace the link"
            )
            tokens[name] = links.invite(project, name)
        return _back("team")

    @blueprint.post("/remove")
    def remove() -> Response:
        name = forms.name()
        with project.writing():
            account = accounts.account(project, name)
            forms.confirm(
                f"Remove {name}?",
                f"Any link of theirs stops working. Their {counted(account.answers, 'answer')} and"
                f" pay of {money.exact(account.spent)} stay. {_returning(account)}",
                yes=f"Remove {name}",
            )
            links.revoke(project, name)
        return _back("team")

    @blueprint.post("/release")
    def release() -> Response:
        name = forms.name() if request.form["name"] else None
        with project.writing():
            if (account := accounts.account(project, name)).pending:
                forms.confirm(
                    f"Take back the rows that are out with {name or 'no name'}?",
                    f"{_returning(account)} Others may then be asked for them, and a sheet that"
                    " comes back later is still paid for.",
                    yes="Take them back",
                )
                _release(project, project.ledger.pending(name))
        return _back("team")

    @blueprint.post("/price")
    def set_price() -> Response:
        prices = terms.price(forms.name(), forms.number("price"))
        with project.writing():
            terms.set_prices(project, prices)
        return _back("team")

    @blueprint.post("/trust")
    def set_trust() -> Response:
        name, trusted = forms.name(), request.form["trusted"] == "yes"
        with project.writing():
            terms.set_trust(project, [name], trusted)
        return _back("team")


def add_audit(blueprint: Blueprint, project: Project, worker: Worker) -> None:
    """Add the routes that start and cancel an audit."""

    @blueprint.post("/audit")
    def start_audit() -> Response:
        given = forms.number("size")
        size = whole_number("the audit's size", int(given) if given and given % 1 == 0 else given)
        if "confirmed" not in request.form:
            quote = worker.submit("quote_audit", size).result()
            forms.confirm(
                f"Audit {counted(quote.rows, 'row')}?",
                messages.audit_quote(quote, size),
                yes=f"Draw {counted(quote.rows, 'row')}",
            )
        worker.submit("start_audit", size, request.form.get("drawn", type=int)).result()
        return _back()

    @blueprint.post("/cancel-audit")
    def cancel_audit() -> Response:
        with project.writing():
            if cancelled := project.ledger.cancel_audit(project.settings["trusted"]):
                forms.confirm(
                    "Cancel the rest of the audit?",
                    f"{counted(len(cancelled), 'unanswered row')} would go back to the pool, at no"
                    " cost. The answers given so far stay, and are paid for.",
                    yes="Cancel the audit",
                )
                project.record(cancelled)
        return _back()


def add_review(blueprint: Blueprint, project: Project) -> None:
    """Add the routes that rule on rows, close flags and edit the guide."""

    def row() -> int:
        position = request.args.get("row", -1, type=int)
        if not (position in flags.flagged_rows(project) or project.ledger.answers(position)):
            raise InputError("that row has neither an answer nor a flag")
        return position

    def close_flags() -> None:
        if (latest := request.args.get("flag", type=int)) is not None:
            flags.resolve(project, row(), latest)

    @blueprint.post("/settle")
    def settle() -> Response:
        label = None if "withdraw" in request.form else request.form["label"]
        with project.writing():
            close_flags()
            rulings.rule(project, row(), label, request.args.get("replaces", type=int))
        return _back("flags" if "flag" in request.args else "disputes")

    @blueprint.post("/resolve")
    def resolve_flag() -> Response:
        set_aside = "aside" in request.form
        with project.writing():
            close_flags()
            if set_aside:
                project.record(project.ledger.skip(row()))
        return _back("flags")

    @blueprint.post("/instructions")
    def set_instructions() -> Response:
        text, form = guide.checked_guide(request.form["guide"]), request.form
        with project.writing():
            given = {name: form.get(f"class:{name}") for name in project.classes}
            edited = {name: own for name, own in given.items() if own is not None}
            guide.describe(project, guide.checked_descriptions(edited))
            project.change(guide=text)
        return _back("instructions")


def _release(project: Project, rows: list[int]) -> None:
    """End the reservations on those rows, and leave other labelers' skips of them in force."""
    for row in rows:
        if hold := project.ledger.holder(row):
            project.release([row], hold.labeler)


def _returning(account: accounts.Account) -> str:
    if not account.pending:
        return ""
    rows = counted(account.pending, "row")
    return f"{rows} would go back to the pool, which frees {money.exact(account.reserved)}."


def _back(section: str | None = None) -> Response:
    """Redirect to the owner's page, so that a reload does not repeat the change."""
    return redirect(f"{link()}#{section}" if section else link(), 303)
