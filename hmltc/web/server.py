"""Running an application: its socket, its guard and its page."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from hmltc.core.errors import HmltcError, UsageError
from hmltc.web.guard import AccessRules, Guard
from hmltc.web.messages import ERROR_HANDLERS

_STATIC = Path(__file__).parent / "static"
_SECONDS_TO_FINISH = 5


def application(page: str, routes: Sequence[BaseRoute], rules: AccessRules) -> ASGIApp:
    """`page` is the file of `static/` that stands at the root."""
    root = Route("/", lambda request: FileResponse(_STATIC / page))
    files = Mount("/static", StaticFiles(directory=_STATIC))
    app: ASGIApp = Starlette(routes=[root, files, *routes], exception_handlers=ERROR_HANDLERS)
    if rules.other_origins:
        app = CORSMiddleware(app, allow_origins=rules.other_origins, allow_methods=("GET", "POST"))
    return Guard(app, rules)


def listening_socket(host: str, port: int) -> socket.socket:
    """Take the port before anything slow, so that a busy one is refused at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port, or 0 for any free one."
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def running(app: ASGIApp, listener: socket.socket) -> Iterator[threading.Thread]:
    """Serve until the block ends. In a thread, since a notebook's own thread has an event loop already."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # An address may hold the token.
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise HmltcError("The server could not start.")
            time.sleep(0.01)
        yield thread
    finally:
        server.should_exit = True
        thread.join()


def serve_until_interrupted(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Ctrl-C is the usual way to end a server, and no failure."""
    with running(app, listener) as server, suppress(KeyboardInterrupt):
        on_ready()
        while server.is_alive():
            time.sleep(0.2)
