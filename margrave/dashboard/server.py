"""The dashboard's web server. It answers GET alone, and only reads."""

import ipaddress
import logging
import re
import socket
from collections.abc import Callable
from typing import Any

import flask
import waitress
from werkzeug.exceptions import HTTPException

from margrave.dashboard import pages
from margrave.dashboard.job import job_page
from margrave.errors import InputError, MargraveError, describe
from margrave.storage.site import Site

JOBS_SHOWN = 25
_MOST_JOBS = 10**6
_HEADERS = {
    "Content-Security-Policy": pages.policy("'self'", "'self'") + "; connect-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(site: Site, hosts: list[str] | None) -> flask.Flask:
    """``hosts`` are the names that a request may call the server by; None allows any."""
    app = flask.Flask(__name__, static_folder=None)

    @app.before_request
    def check_host() -> tuple[str, int] | None:
        """Otherwise any web site could read a dashboard on loopback, by pointing its own name at 127.0.0.1."""
        name = re.sub(r":\d+$", "", flask.request.headers.get("Host", "")).lower()
        if hosts is not None and name not in hosts:  # Flask's TRUSTED_HOSTS cannot hold an IPv6 address
            return "This dashboard answers only to localhost and its loopback address.", 400
        return None

    @app.get("/")
    def overview() -> str:
        limit = flask.request.args.get("limit", JOBS_SHOWN, int)
        return pages.overview(site, flask.request.args.get("state"), min(max(limit, 1), _MOST_JOBS))

    @app.get("/jobs/<job_id>")
    def job(job_id: str) -> str:
        if not job_id.isprintable():  # PostgreSQL refuses to compare with some such text
            flask.abort(404)
        return pages.render("job.html", **job_page(site, job_id, "rounds" in flask.request.args), root="../")

    @app.get("/static/<name>")
    def asset(name: str) -> flask.Response:
        return flask.send_file(str(pages.ASSETS.get(name) or flask.abort(404)))

    @app.errorhandler(HTTPException)
    @app.errorhandler(MargraveError)
    def explain(error: Any) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            status, message = error.code or 500, error.description
        else:
            status, message = 404 if isinstance(error, InputError) else 503, describe(error)
        root = "../" * (flask.request.path.count("/") - 1)
        return pages.render("error.html", status=status, message=message, root=root), status

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def serve(site: Site, host: str, port: int, announce: Callable[[str, bool], None]) -> None:
    """Serve until Ctrl-C. ``announce`` hears the address, and whether it is on loopback."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(f"cannot listen on {host} port {port}: {cause}; give another --host or --port") from None
    with listener:
        address, port = listener.getsockname()[:2]
        private = ipaddress.ip_address(address).is_loopback
        name = f"[{host}]" if ":" in host else host or address
        hosts = ["localhost", "127.0.0.1", "[::1]", name.lower()] if private else None
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        server = waitress.create_server(create_app(site, hosts), sockets=[listener], max_request_body_size=1024)
        pages.warm_up()
        announce(f"http://{name}:{port}/", private)
        server.run()
