"""Build the Flask application for a project, and serve it."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import waitress
from flask import Flask, Response, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from csframe.projects import advice, flags, links, messages
from csframe.projects.opening import open_project
from csframe.projects.store import ProjectUnavailable
from csframe.projects.web import access, labeler, owner
from csframe.projects.web.addresses import link
from csframe.projects.web.queue import Queue
from csframe.projects.web.rows import direction
from csframe.projects.web.worker import Worker
from csframe.studies.reports.words import counted, figure, money
from csframe.utils.errors import InputError

_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript"}
_THREADS = 16
_LOCK_TIMEOUT_SECONDS = 10  # a request then fails, and the page sends it again


@contextmanager
def application(path: Path, host: str, token: str) -> Iterator[Flask]:
    """Yield the application for the project at `path`. `token` is the owner's."""
    with (
        open_project(path, _LOCK_TIMEOUT_SECONDS) as project,
        closing(Worker(path)) as choosing,
        closing(Worker(path)) as measuring,  # its own process, so that it never holds up a plan
        closing(Queue(lambda size, name: choosing.submit("plan", size, name).result())) as queue,
    ):
        app = Flask(__package__)
        app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
        app.jinja_env.filters.update(
            figure=figure, money=money, exact=money.exact, counted=counted, direction=direction
        )
        app.jinja_env.globals.update(
            name=path.name, advice=advice, messages=messages, link=link, flags=flags
        )
        access.guard(app, project, host, token)
        app.register_blueprint(labeler.pages(project, queue))
        app.register_blueprint(owner.pages(project, measuring))
        app.after_request(_with_static_type)
        app.register_error_handler(MethodNotAllowed, _to_first_page)
        app.register_error_handler(HTTPException, _error_page)
        app.register_error_handler(InputError, _error_page)
        yield app


def serve(path: Path, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `announce` gets the owner's address, once it can be opened."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    token = links.new_token()
    with _listener(host, port) as listener, application(path, host, token) as app:
        server = waitress.create_server(
            app,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=access.MAX_GUIDE_BODY_BYTES,
            connection_limit=500,
            asyncore_use_poll=True,
            ident=None,
        )
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"[{address}]" if ":" in address else address
        announce(f"http://{address}:{listener.getsockname()[1]}/?token={token}")
        server.run()


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or"
            " --port; --port 0 takes a free one"
        ) from None


def _with_static_type(response: Response) -> Response:
    """Set a static file's media type, since Windows' registry may call a script plain text."""
    own = _STATIC_TYPES.get(Path(request.path).suffix)
    if own and request.endpoint == "static" and response.status_code < 400:
        response.mimetype = own
    return response


def _to_first_page(_: MethodNotAllowed) -> ResponseReturnValue:
    """Redirect to the first page when a form's address is reloaded, or opened from the history."""
    return redirect(link() if g.owner else link("label"), 303)


def _error_page(error: Exception) -> tuple[str, int]:
    """Render an error without styles or scripts, since the request may have had no token."""
    if isinstance(error, HTTPException):
        message, code = error.description, error.code or 500
    else:
        message, code = str(error), 503 if isinstance(error, ProjectUnavailable) else 400
    # The browser resends a request until its `receipt` comes back. So an error returns the receipt
    # only if the request can never succeed.
    final = code == 413 or (code == 400 and isinstance(error, InputError))
    receipt = request.args.get("receipt") if final else None
    return render_template("refusal.html", message=message, receipt=receipt), code
