"""Authentication and security headers for the pages.

The token is part of the address and no cookie is set, so a request forged by another site carries
no credentials.
"""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request

from csframe.projects import links
from csframe.projects.project import OWNER, Project

MAX_BODY_BYTES = 64 * 1024
MAX_GUIDE_BODY_BYTES = 4 * 1024**2  # for the owner's form with the guide and all descriptions

_OLD_OWNER_LINK = (
    "This address is incomplete, or the server has been restarted since it was printed. Open the"
    " address that `csframe label serve` printed at its latest start."
)
_OLD_LINK = (
    "This link is incomplete or no longer works. A labeler gets a new one from the project's owner,"
    " and the owner from the server, which prints one at each start."
)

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
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES

    @app.before_request
    def check_access() -> None:
        if not _is_own_host(request.headers.get("Host", ""), host):
            abort(
                400,
                "This server does not go by that name. Use the address that it printed. A proxy"
                " must send that address as the Host header.",
            )
        if request.method == "POST" and _is_cross_site():
            abort(403, "This request came from another site.")
        token = request.args.get("token", "")
        owner = secrets.compare_digest(links.digest(token), links.digest(owner_token))
        labeler = OWNER if owner else links.labeler_for(project, token)
        if labeler is None:
            abort(403, _OLD_OWNER_LINK if request.blueprint == "owner" else _OLD_LINK)
        g.token, g.labeler, g.owner = token, labeler, owner
        if request.blueprint == "owner" and not owner:
            abort(403, "This page is for the project's owner.")
        if request.path == "/instructions":
            request.max_content_length = request.max_form_memory_size = MAX_GUIDE_BODY_BYTES

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _is_own_host(header: str, host: str) -> bool:
    """Whether the Host header names this server, which guards against DNS rebinding."""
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
    """Whether another site sent the request. Sec-Fetch-Site is right behind a proxy too."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers["Host"]


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
