"""The live page's server, on loopback only."""

from __future__ import annotations

import json
import sys
import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from os import PathLike
from typing import Any
from urllib.parse import parse_qs, urlsplit

from markupsafe import Markup

from ..live import Follower
from .page import render, render_content, title_of

_USUAL_PORT = 8765
_DRAWING_SHARE = 0.25  # of wall time, since the simulation may run on the same cores


class LivePage:
    """What the page shows of some runs. One thread calls `refresh`; any may ask for the page."""

    def __init__(self, paths: Sequence[str | PathLike[str]]) -> None:
        self.title = title_of(paths)
        self.follower = Follower(list(paths))
        self._drawing = threading.Lock()
        self._next_drawing = 0.0
        self._drawn = ("", Markup())
        # Runs that cannot be watched at all are refused here, not on the page.
        self._take(self.follower.refresh(), "")

    def refresh(self) -> None:
        """Read what the runs have written since. Trouble is shown on the page, and may pass."""
        try:
            self._take(self.follower.refresh(), "")
        except Exception as error:  # One failed estimate must not end a week of watching.
            self._take(False, str(error) if isinstance(error, OSError | ValueError) else repr(error))

    def _take(self, changed: bool, problem: str) -> None:
        follower = self.follower
        frames = sum(run.n_frames for run in follower.runs)
        facts = {"runs": follower.runs, "waiting": follower.waiting, "frames": frames, "dt": follower.dt}
        self.status = render("status.html", problem=problem, **facts)
        if follower.model is None:
            waiting = render("waiting.html", events=follower.events, **facts)
            self._latest = (str(hash(waiting)), lambda: waiting)
        elif changed or not hasattr(self, "_latest"):
            shown = (follower.model, list(follower.history), list(follower.events))
            self._latest = (str(time.time_ns()), lambda: render_content(*shown))

    def content(self) -> tuple[str, Markup]:
        """Return a version and the page's content. Figures are drawn only while someone looks."""
        with self._drawing:
            version, draw = self._latest
            if version != self._drawn[0] and (start := time.monotonic()) >= self._next_drawing:
                self._drawn = (version, draw())
                self._next_drawing = start + min((time.monotonic() - start) / _DRAWING_SHARE, 10)
            return self._drawn


class LiveServer(ThreadingHTTPServer):
    """Serves a `LivePage` on 127.0.0.1: on `port`, or else on 8765 or, if that is taken, any free port."""

    # On Windows, reuse would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, page: LivePage, port: int | None = None) -> None:
        self.page = page
        try:
            super().__init__(("127.0.0.1", _USUAL_PORT if port is None else port), _Handler)
        except OSError as error:
            if port is not None:
                raise OSError(
                    f"Cannot use port {port} ({error.strerror}); choose another with --port."
                ) from error
            super().__init__(("127.0.0.1", 0), _Handler)

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Report errors, except that a browser went away."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LiveServer

    def do_GET(self) -> None:
        address, page = urlsplit(self.path), self.server.page
        # A web site that points its own name at 127.0.0.1 must not get to read the results.
        # The port is free to differ, as it does through a tunnel.
        host = self.headers.get("Host", "").lower()
        if (host if host.endswith("]") else host.rsplit(":", 1)[0]) not in (
            "127.0.0.1",
            "localhost",
            "[::1]",
        ):
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as 127.0.0.1 or localhost")
        elif address.path == "/":
            version, content = page.content()
            self._send(
                "text/html",
                render("page.html", title=page.title, status=page.status, content=content, live=version),
            )
        elif address.path == "/update":
            version, content = page.content()
            known = parse_qs(address.query).get("have") == [version]
            self._send(
                "application/json",
                json.dumps(
                    {"version": version, "status": page.status, "content": None if known else content}
                ),
            )
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal free of a line for every second."""
