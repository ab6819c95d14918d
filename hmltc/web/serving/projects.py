"""A served model, which Annif calls a project. Requests that arrive together are scored together."""

import asyncio
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import pyarrow as pa

from hmltc.data.papers import Papers
from hmltc.data.taxonomy.names import is_uri
from hmltc.features.entries import longest_row
from hmltc.models.classifier import Classifier
from hmltc.scoring.decisions.decider import SCORE_DECIMALS
from hmltc.scoring.explanations.reasons import Reason
from hmltc.web.views import ShownText, ShownTopic, shown_text, topic_label

_PAPERS_AT_ONCE = 256
_SHOWN_ON_THE_PAGE = 8

Ranking = list[tuple[int, float]]  # the columns and scores of a paper's best topics, best first


class Subject(TypedDict):
    """Annif's `SuggestionResult`."""

    uri: str
    label: str
    notation: str | None
    score: float


class TriedText(ShownText):
    """What the page for trying a text shows."""

    topics: list[ShownTopic]
    reasons: dict[str, Reason]
    familiar: bool | None
    calibrated: bool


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
        self._jobs: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, f"project-{id_}")  # Scorers need not be safe for threads.
        self._try(
            classifier.taxonomy.name_array[0].as_py(), ""
        )  # Compile the kernels before the first request.

    async def suggest(
        self, papers: Sequence[Mapping[str, object]], limit: int, threshold: float, language: str
    ) -> list[list[Subject]]:
        job = _Job(papers, limit)
        self._jobs.append(job)
        self._thread.submit(self._score_waiting_jobs)
        rankings = await asyncio.wrap_future(job.result)
        return [
            [self._subject(column, score, language) for column, score in ranking if score >= threshold]
            for ranking in rankings
        ]

    async def try_text(self, title: str, abstract: str) -> TriedText:
        return await asyncio.wrap_future(self._thread.submit(self._try, title, abstract))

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
            rankings = list(self._rankings(Papers.from_dicts(papers), max(job.limit for job in jobs)))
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

    def _rankings(self, papers: Papers, limit: int) -> Iterator[Ranking]:
        """As a row's `ranking`, with the score by which it is ordered. Like Annif, it leaves out scores of 0."""
        places = max(1, min(limit, len(self.classifier.taxonomy)))
        for _, scores in self.classifier.score_batches(papers, places):
            length = max(1, min(places, longest_row(scores.probabilities)))
            for entries in self.classifier.decider.rank(scores, length):
                found = entries[entries >= 0]
                columns = scores.probabilities.indices[found].tolist()
                values = scores.rank_scores[found].astype(np.float64).round(SCORE_DECIMALS).tolist()
                yield [(column, score) for column, score in zip(columns, values, strict=True) if score > 0]

    def _subject(self, column: int, score: float, language: str) -> Subject:
        taxonomy = self.classifier.taxonomy
        ids = [taxonomy.id_array[column].as_py(), *taxonomy.other_ids_array[column].as_py()]
        uri = next(filter(is_uri, ids), ids[0])
        notation = next((id_ for id_ in ids if id_ != uri and not is_uri(id_)), None)
        return Subject(uri=uri, label=self.labels[language][column].as_py(), notation=notation, score=score)

    def _try(self, title: str, abstract: str) -> TriedText:
        classifier = self.classifier
        taxonomy = classifier.taxonomy
        paper = Papers.from_dicts([{"id": "0", "title": title, "abstract": abstract}])
        (row,) = classifier.predict(paper).to_pylist()
        (ranking,) = self._rankings(paper, _SHOWN_ON_THE_PAGE)
        assigned = {topic["id"]: topic["score"] for topic in row["topics"]}
        scores = {id_: assigned[id_] for id_ in row["direct"]}
        for column, score in ranking:
            scores.setdefault(taxonomy.ids[column], score)
        evidence = classifier.explain(paper, list(scores))[0]
        topics = [
            ShownTopic(
                **topic_label(taxonomy, id_),
                score=score,
                assigned=id_ in row["direct"],
                accepted=id_ in row["direct"],
                evidence=evidence[id_],
            )
            for id_, score in scores.items()
        ]
        return TriedText(
            **shown_text(paper),
            topics=topics,
            reasons=classifier.reasons(paper, list(scores))[0],
            familiar=row.get("familiar"),
            calibrated=classifier.manifest["calibrated"],
        )
