"""Reading a request's body, and answering a fault as `application/problem+json` (RFC 9457)."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from hmltc.core.errors import HmltcError, UsageError

_Model = TypeVar("_Model", bound=BaseModel)
PDF = "application/pdf"
_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 1000


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return JSONResponse(body, status, headers, media_type="application/problem+json")


def get_route(path: str, model: type[_Model], answer: Callable[[_Model], object]) -> Route:
    """`answer` runs in a thread. It gets the query's parameters as a `model`, and gives what JSON can hold."""

    def endpoint(request: Request) -> JSONResponse:
        return JSONResponse(answer(model.model_validate(dict(request.query_params))))

    return Route(path, endpoint)


def post_route(path: str, model: type[_Model], answer: Callable[[_Model], object]) -> Route:
    """As `get_route`, for a body of JSON."""

    async def endpoint(request: Request) -> JSONResponse:
        return JSONResponse(await run_in_threadpool(answer, await read_json(request, model)))

    return Route(path, endpoint, methods=["POST"])


def media_type(request: Request, default: str = "") -> str:
    return request.headers.get("content-type", default).partition(";")[0].strip().lower()


async def read_json(request: Request, model: type[_Model]) -> _Model:
    check_media_type(request, "application/json")
    return model.model_validate_json(await request.body())


async def read_form(request: Request) -> dict[str, str]:
    """Starlette's own parser takes unescaped bytes for Latin-1, and `curl -d` sends UTF-8 so."""
    check_media_type(request, _FORM)
    try:
        text = (await request.body()).decode()
        return dict(parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS))
    except UnicodeDecodeError:
        raise HTTPException(400, "The form is not in UTF-8.") from None
    except ValueError:
        raise HTTPException(
            400, f"The form has over {_MOST_FIELDS:,} fields. Is the text URL-encoded?"
        ) from None


def check_media_type(request: Request, wanted: str) -> None:
    given = media_type(request, wanted)
    if given != wanted:
        raise HTTPException(415, f"The body must be {wanted}, not {given}.")


async def _refused(request: Request, error: HTTPException) -> JSONResponse:
    detail = error.detail
    if detail == HTTPStatus(error.status_code).phrase:  # The router's own errors say no more than that.
        detail = f"This server does not answer {request.method} {request.url.path}."
    return problem(error.status_code, detail, error.headers)


async def _invalid(request: Request, error: ValidationError) -> JSONResponse:
    faults = [
        f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}." for fault in error.errors()[:5]
    ]
    return problem(400, " ".join(faults))


async def _cut_short(request: Request, error: ClientDisconnect) -> JSONResponse:
    return problem(400, "The request ended before its body did.")


async def _expected(request: Request, error: HmltcError | OSError) -> JSONResponse:
    return problem(400 if isinstance(error, UsageError) else 503, str(error))


async def _unexpected(request: Request, error: Exception) -> JSONResponse:
    return problem(500, "The server failed. Its log says why.")


ERROR_HANDLERS: dict[Any, Any] = {
    HTTPException: _refused,
    ValidationError: _invalid,
    ClientDisconnect: _cut_short,
    HmltcError: _expected,
    OSError: _expected,
    Exception: _unexpected,
}
