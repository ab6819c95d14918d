"""The requests that the page of `review` makes."""

from typing import Annotated

from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from hmltc.web.messages import read_json
from hmltc.web.reviews.journal import ReviewDecision
from hmltc.web.reviews.queues import QueueName
from hmltc.web.reviews.session import ReviewSession

MAX_BYTES = 1_000_000
_LONGEST_QUERY = 300

_Name = Annotated[str, Field(max_length=100)]


class _NextRequest(BaseModel):
    queue: QueueName
    topic: str | None = None
    tab: _Name = ""
    passed: list[str] = []


class _DecideRequest(BaseModel):
    id: Annotated[_Name, Field(min_length=1)]  # made by the page, so that it can safely try again
    paper: str
    topics: tuple[str, ...]
    reviewer: _Name = ""
    queue: QueueName | None = None


class _WithdrawRequest(BaseModel):
    paper: str
    decision: _Name
    reviewer: _Name = ""


def review_routes(session: ReviewSession) -> list[Route]:
    """Starlette runs a plain function in a thread."""

    def status(request: Request) -> JSONResponse:
        return JSONResponse(session.status(request.query_params.get("topic")))

    def paper(request: Request) -> JSONResponse:
        return JSONResponse(session.paper(request.query_params.get("id", "")))

    def topics(request: Request) -> JSONResponse:
        return JSONResponse(session.find_topics(request.query_params.get("q", "")[:_LONGEST_QUERY]))

    async def next_paper(request: Request) -> JSONResponse:
        asked = await read_json(request, _NextRequest)
        found = await run_in_threadpool(session.next_paper, asked.queue, asked.topic, asked.tab, asked.passed)
        return JSONResponse(found)

    async def decide(request: Request) -> JSONResponse:
        asked = await read_json(request, _DecideRequest)
        others = await run_in_threadpool(
            session.decide, ReviewDecision(**asked.model_dump(exclude_none=True))
        )
        return JSONResponse({"others": [{"id": other.id, "reviewer": other.reviewer} for other in others]})

    async def withdraw(request: Request) -> JSONResponse:
        asked = await read_json(request, _WithdrawRequest)
        await run_in_threadpool(session.withdraw, asked.paper, asked.decision, asked.reviewer)
        return JSONResponse({})

    return [
        Route("/api/status", status),
        Route("/api/paper", paper),
        Route("/api/topics", topics),
        Route("/api/next", next_paper, methods=["POST"]),
        Route("/api/decide", decide, methods=["POST"]),
        Route("/api/withdraw", withdraw, methods=["POST"]),
    ]
