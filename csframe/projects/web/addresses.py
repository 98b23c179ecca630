"""Addresses within the pages. All are relative, so a proxy may serve them under any path."""

from urllib.parse import urlencode

from flask import g


def link(path: str = "", **query: object) -> str:
    """Return the address of `path` with the visitor's token. Every page is in the top folder.

    Arguments that are None are left out, and `token` replaces the visitor's.
    """
    given = {name: value for name, value in query.items() if value is not None}
    return f"./{path}?{urlencode({'token': g.token, **given})}"
