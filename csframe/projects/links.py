"""The labelers' links. The file keeps a digest of each token, so a copy of it opens no page."""

import hashlib
import secrets

from csframe.projects.desk import Desk
from csframe.projects.project import Project


def new_token() -> str:
    return secrets.token_hex(20)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def invite(project: Project, labeler: str) -> str:
    """Give a labeler a token in place of any that they had, while `writing`."""
    token = new_token()
    project.store.run("INSERT OR REPLACE INTO links VALUES (?, ?)", labeler, digest(token))
    return token


def revoke(project: Project, labeler: str) -> None:
    """End a labeler's link and take back their row, while `writing`. Their answers stay."""
    project.store.run("DELETE FROM links WHERE labeler = ?", labeler)
    Desk(project, labeler).leave()


def invited(project: Project) -> list[str]:
    return [name for (name,) in project.store.run("SELECT labeler FROM links ORDER BY labeler")]


def bearer(project: Project, token: str) -> str | None:
    """The labeler whose link has this token."""
    name: str | None = project.store.one(
        "SELECT labeler FROM links WHERE digest = ?", digest(token)
    )
    return name
