"""A served model, which Annif calls a project. Requests that arrive together are scored together."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pyarrow as pa
from starlette.exceptions import HTTPException

from hmltc.data.papers import Papers
from hmltc.features.csr import longest_row
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions.scores import SCORE_DECIMALS
from hmltc.web.evidence import explanations
from hmltc.web.views import TopicViews

_PAPERS_AT_ONCE = 256

Ranking = list[tuple[int, float]]  # the columns and direct scores of a paper's best topics, best first
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Job:
    papers: Sequence[Mapping[str, object]]
    limit: int
    result: Future[list[Ranking]] = field(default_factory=Future)


class Project:
    def __init__(self, id_: str, classifier: Classifier, labels: Mapping[str, pa.StringArray]) -> None:
        """`labels` has each topic's name by language. The first language is the default."""
        self.id = id_
        self.classifier = classifier
        self.labels = labels
        self.language = next(iter(labels))
        self._topics = {code: TopicViews(classifier.taxonomy, names) for code, names in labels.items()}
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, f"project-{id_}")  # Scorers need not be safe for threads.
        # This compiles the kernels and imports what they need, before any thread can race another to it.
        first = classifier.taxonomy.topic_at(0)
        paper = Papers.from_dicts([{"title": first.name}])
        classifier.predict(paper)
        explanations(classifier, paper, [first.id])

    def topics(self, language: str = "") -> TopicViews:
        if (language or self.language) not in self.labels:
            raise HTTPException(
                400,
                f'language "{language}" not supported by vocabulary, which has: {", ".join(self.labels)}. '
                "See --language and --taxonomy of `hmltc serve`.",
            )
        return self._topics[language or self.language]

    async def suggest(self, papers: Sequence[Mapping[str, object]], limit: int) -> list[Ranking]:
        job = _Job(papers, limit)
        self._jobs.append(job)
        self._thread.submit(self._score_waiting_jobs)
        return await asyncio.wrap_future(job.result)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """For other work that uses the classifier."""
        return await asyncio.wrap_future(self._thread.submit(work))

    def rankings(self, papers: Papers, limit: int) -> Iterator[Ranking]:
        """As a row's `ranking`. Like Annif, it leaves out scores of 0."""
        decider = self.classifier.decider
        places = max(1, min(limit, len(self.classifier.taxonomy)))
        for _, scores in self.classifier.score_batches(papers, places):
            direct_scores = decider.direct_scores(scores).astype(np.float64).round(SCORE_DECIMALS)
            length = max(1, min(places, longest_row(scores.probabilities)))
            for entries in decider.rank(scores, length):
                found = entries[entries >= 0]
                pairs = zip(
                    scores.probabilities.indices[found].tolist(), direct_scores[found].tolist(), strict=True
                )
                yield [(column, score) for column, score in pairs if score > 0]

    def _score_waiting_jobs(self) -> None:
        """Most of the cost of scoring one paper is the same for a batch. No job waits for others to arrive."""
        jobs: list[_Job] = []
        papers: list[Mapping[str, object]] = []
        while self._jobs and len(papers) < _PAPERS_AT_ONCE:
            job = self._jobs.popleft()
            if job.result.set_running_or_notify_cancel():
                jobs.append(job)
                papers += job.papers
        if not jobs:
            return
        try:
            rankings = list(self.rankings(Papers.from_dicts(papers), max(job.limit for job in jobs)))
        except Exception as error:
            for job in jobs:
                job.result.set_exception(error)
            return
        start = 0
        for job in jobs:
            job.result.set_result(
                [ranking[: job.limit] for ranking in rankings[start : start + len(job.papers)]]
            )
            start += len(job.papers)


class Projects:
    def __init__(self, projects: Sequence[Project]) -> None:
        self._by_id = {project.id: project for project in projects}

    def __iter__(self) -> Iterator[Project]:
        return iter(self._by_id.values())

    def named(self, id_: str) -> Project:
        if id_ not in self._by_id:
            raise HTTPException(404, f"Project '{id_}' not found. There are: {', '.join(self._by_id)}.")
        return self._by_id[id_]
