"""Who may ask for what. The token travels in the address and never in a cookie, so another site
has nothing to borrow."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request

from csframe.projects import links
from csframe.projects.project import Project

OWNER = "owner"
"""The name under which the owner's own answers are booked."""

BODY_BYTES = 64 * 1024

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: Flask, project: Project, host: str, owner_token: str) -> None:
    """Check every request to `app`, which listens on `host`, and set `g.token` and `g.labeler`."""
    app.config["MAX_CONTENT_LENGTH"] = BODY_BYTES

    @app.before_request
    def admit() -> None:
        if not _is_ours(request.headers.get("Host", ""), host):
            abort(400, "This server does not go by that name. Use the address that it printed.")
        if request.method == "POST" and _is_cross_site():
            abort(403, "This request came from another site.")
        token = request.args.get("token", "")
        owner = secrets.compare_digest(links.digest(token), links.digest(owner_token))
        labeler = OWNER if owner else links.bearer(project, token)
        if labeler is None:
            abort(403, "This link is incomplete or no longer works. Ask for a new one.")
        g.token, g.labeler, g.owner = token, labeler, owner
        if request.blueprint == "owner" and not owner:
            abort(403, "This page is for the project's owner.")

    @app.url_defaults
    def carry_token(_: str, values: dict[str, str]) -> None:
        values.setdefault("token", g.token)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _is_ours(header: str, host: str) -> bool:
    """Whether the Host header names this server. A stranger's name may have been pointed at it."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    if is_loopback(name) or name == host.lower():
        return True
    machine = socket.gethostname().lower()
    known = _address(name) is not None or name in (machine, f"{machine}.local")
    return known and not is_loopback(host)


def _is_cross_site() -> bool:
    """By the browser's own word if it gives one, which holds behind a proxy too."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers["Host"]


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
