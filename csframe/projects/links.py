"""The secret tokens in the labelers' links.

The file keeps only a SHA-256 digest of each token, so a copy of the file gives no access to a page.
"""

import hashlib
import secrets

from csframe.projects.project import Project


def new_token() -> str:
    return secrets.token_hex(20)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def invite(project: Project, labeler: str) -> str:
    """Return a new token for a labeler, which replaces any older one. Call it inside `writing`."""
    token = new_token()
    project.store.run("INSERT OR REPLACE INTO links VALUES (?, ?)", labeler, digest(token))
    project.set_member("removed", labeler, False)
    return token


def revoke(project: Project, labeler: str) -> None:
    """Remove a labeler's link and release their rows, inside `writing`. Their answers stay."""
    project.store.run("DELETE FROM links WHERE labeler = ?", labeler)
    project.release(project.ledger.pending(labeler), labeler)
    project.set_member("removed", labeler, True)


def invited(project: Project) -> list[str]:
    """Return the names of the labelers who have a link."""
    return [name for (name,) in project.store.run("SELECT labeler FROM links ORDER BY labeler")]


def labeler_for(project: Project, token: str) -> str | None:
    """Return the labeler whose link has this token, or None."""
    name: str | None = project.store.one(
        "SELECT labeler FROM links WHERE digest = ?", digest(token)
    )
    return name
