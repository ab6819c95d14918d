"""Who may ask what of a server. Every request passes here first."""

import ipaddress
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hmltc.web.messages import PDF, media_type, problem

_HEADERS = {
    # A page can load and run only this server's own files, whatever a paper's text may hold.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_READING_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class AccessRules:
    host: str  # the address or name on which the server listens
    max_bytes: int  # of a request's body
    other_hosts: tuple[str, ...] = ()  # further names by which it is reached, as through a proxy
    other_origins: tuple[str, ...] = ()  # sites whose pages may call it
    token: str | None = None
    max_pdf_bytes: int = 0  # of a body that is a PDF, if that may be larger


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, rules: AccessRules) -> None:
        self._app = app
        self._rules = rules
        self._proxy_names = {_host_name(host) for host in rules.other_hosts} - {""}
        self._names = {rules.host.lower(), *self._proxy_names}
        if not is_loopback(rules.host):
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_bytes(request):  # A chunked body does not say its length ahead.
                raise HTTPException(413, self._too_large(request))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._own_answer(request) or self._app
        await answer(scope, receive_within_limit, send_with_headers)

    def _max_bytes(self, request: Request) -> int:
        rules = self._rules
        return rules.max_pdf_bytes if media_type(request) == PDF and rules.max_pdf_bytes else rules.max_bytes

    def _too_large(self, request: Request) -> str:
        what = "PDF" if media_type(request) == PDF else "request"
        return f"A {what} may hold up to {self._max_bytes(request):,} bytes."

    def _own_answer(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_own_name(_host_name(host)):
            return problem(400, f"This server does not answer to the name {host!r}. See --allow-host.")
        if request.method not in _READING_METHODS and self._is_from_another_site(request):
            return problem(403, "A page of another site may not send this request.")
        if int(request.headers.get("content-length", 0)) > self._max_bytes(request):
            return problem(413, self._too_large(request))
        return _token_answer(request, self._rules.token) if self._rules.token else None

    def _is_own_name(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot do so with an address."""
        if name in self._names or is_loopback(name):
            return True
        return _address(name) is not None and not is_loopback(self._rules.host)

    def _is_from_another_site(self, request: Request) -> bool:
        """Browsers send these headers, and no page can change them. Other programs send neither."""
        origin = request.headers.get("origin")
        if origin is None:
            return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        authority = origin.partition("://")[2].lower()
        if authority == request.headers["host"].lower() or origin in self._rules.other_origins:
            return False
        # A proxy may have put its own address in Host.
        is_same_origin = request.headers.get("sec-fetch-site") == "same-origin"
        return not (is_same_origin and _host_name(authority) in self._proxy_names)


def _token_answer(request: Request, token: str) -> Response | None:
    """The token comes in the address once, and from then on in a cookie. Programs may send it as a bearer."""
    cookie = f"hmltc-{request.scope['server'][1]}"  # Browsers share cookies between the ports of a host.
    if request.method == "GET" and _is_token(request.query_params.get("token", ""), token):
        query = request.url.remove_query_params("token").query
        response = RedirectResponse(f"./?{query}" if query else "./", 303)
        response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    if _is_token(request.cookies.get(cookie, ""), token) or _is_token(bearer, token):
        return None
    detail = "This server needs its token. Open the whole address that it printed when it started."
    return problem(401, detail, {"WWW-Authenticate": "Bearer"})


def _is_token(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())


def _host_name(authority: str) -> str:
    """Without its port. Empty if it is malformed."""
    with suppress(ValueError):
        parts = urlsplit(f"//{authority}")
        if parts.netloc == authority and parts.username is None:
            return parts.hostname or ""
    return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None
