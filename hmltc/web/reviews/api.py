"""The requests that the page of `review` makes."""

import threading
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.routing import Route

from hmltc.web.messages import get_route, post_route
from hmltc.web.reviews.journal import Conflict, ReviewDecision
from hmltc.web.reviews.paper_view import PaperView
from hmltc.web.reviews.queues import QueueName
from hmltc.web.reviews.session import ReviewSession, ReviewStatus
from hmltc.web.reviews.workspace import DecisionFilter

MAX_BYTES = 1_000_000

_Name = Annotated[str, Field(max_length=100)]
_Query = Annotated[str, Field(max_length=1000)]


class _AboutTopic(BaseModel):
    topic: str | None = None


class _Lookup(_AboutTopic):
    id: str


class _NextPaper(_AboutTopic):
    queue: QueueName
    tab: _Name = ""
    passed: list[str] = []


class _Search(BaseModel):
    q: _Query = ""


class _ListPage(BaseModel):
    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=1, le=1000)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class _PaperSearch(_Search, _ListPage):
    pass


class _DecisionSearch(DecisionFilter, _ListPage):
    pass


class _PaperTopics(BaseModel):
    paper: str
    topics: tuple[str, ...]


class _NewDecision(_PaperTopics):
    id: Annotated[_Name, Field(min_length=1)]  # made by the page, so that it can safely try again
    seen: str  # the id of the paper's latest decision when it was shown, or empty
    reviewer: _Name = ""
    queue: QueueName | None = None


class _NewWithdrawal(BaseModel):
    paper: str
    decision: _Name
    reviewer: _Name = ""


def review_routes(session: ReviewSession) -> list[Route]:
    workspace = session.workspace

    def status(asked: _AboutTopic) -> ReviewStatus:
        threading.Thread(target=session.follow_index, daemon=True).start()
        return session.status(asked.topic)

    def next_paper(asked: _NextPaper) -> PaperView | None:
        return workspace().next_paper(asked.queue, asked.topic, asked.tab, asked.passed)

    def decide(asked: _NewDecision) -> None:
        try:
            session.decide(
                ReviewDecision(**asked.model_dump(exclude={"seen"}, exclude_none=True)), asked.seen
            )
        except Conflict as error:
            raise HTTPException(409, str(error)) from None

    def withdraw(asked: _NewWithdrawal) -> None:
        session.withdraw(asked.paper, asked.decision, asked.reviewer)

    return [
        get_route("/api/status", _AboutTopic, status),
        get_route("/api/paper", _Lookup, lambda asked: workspace().paper(asked.id, asked.topic)),
        get_route("/api/papers", _PaperSearch, lambda asked: workspace().find_papers(asked.q, asked.part)),
        get_route(
            "/api/decisions", _DecisionSearch, lambda asked: workspace().find_decisions(asked, asked.part)
        ),
        get_route("/api/topic", _Lookup, lambda asked: workspace().topics.card(asked.id)),
        get_route("/api/topics", _Search, lambda asked: workspace().find_topics(asked.q)),
        post_route("/api/next", _NextPaper, next_paper),
        post_route(
            "/api/headings", _PaperTopics, lambda asked: workspace().added_headings(asked.paper, asked.topics)
        ),
        post_route("/api/marc", _PaperTopics, lambda asked: workspace().marc(asked.paper, asked.topics)),
        post_route("/api/decide", _NewDecision, decide),
        post_route("/api/withdraw", _NewWithdrawal, withdraw),
    ]
