"""The classifier that users load: predict and explain."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np
import pyarrow as pa

from hmltc.core.folders.model_manifest import ModelFiles, ModelManifest
from hmltc.core.machine import keep_freed_memory
from hmltc.core.storage import Location, PathLike
from hmltc.data.papers import Papers
from hmltc.features.terms import Terms
from hmltc.models.classifier.calibrated import CalibratedScorer, is_bare_title
from hmltc.models.classifier.inputs import as_papers
from hmltc.models.classifier.model_folder import check_model
from hmltc.models.classifier.topics import TopicFacts, load_topics
from hmltc.scoring.decisions import KEPT_PLACES, RANKING_LENGTH, ROWS, Policy, Scores, to_rows
from hmltc.scoring.drift import Profile, Signals, load_profile
from hmltc.scoring.explanations.explain import TopicIds, explain, find_reasons
from hmltc.scoring.explanations.phrases import Evidence
from hmltc.scoring.explanations.reasons import Reason

log = logging.getLogger(__name__)

__all__ = ["Classifier", "TopicFacts", "load_topics"]


@runtime_checkable
class TermScorer(Protocol):
    """A dense scorer that starts from a batch's terms, so that one tokenising serves it and `familiar`."""

    @property
    def tokeniser(self) -> int:
        """The version of the rules by which it wants the terms made."""

    def score_terms(self, terms: Terms, papers: Papers) -> np.ndarray:
        """What `score` gives for the papers. It may overwrite the terms' keys."""


@dataclass(frozen=True, eq=False)
class Classifier(CalibratedScorer):
    """A trained model. Get one from `hmltc.load`.

    Its methods take papers as `Papers`, a text, a dict with `title`, `abstract`, `keywords` or other fields
    of a paper, several of either, a pandas data frame or an Arrow table. `fields` names those that it reads.

    Example:
        >>> classifier = hmltc.load("model")
        >>> classifier.predict("Colouring planar graphs")["direct"].to_pylist()
        [['math.graphs']]
    """

    # Empty until the model is saved.
    manifest: ModelManifest = field(default_factory=lambda: cast(ModelManifest, {}))
    profile: Profile | None = None  # Without one, the model cannot tell what is familiar.

    def __repr__(self) -> str:
        recipe = self.manifest.get("recipe")
        return f"<Classifier {self.fingerprint}: {recipe}, {len(self.taxonomy):,} topics>"

    @property
    def fingerprint(self) -> str:
        """A digest of the model's files. Rows name it as their `model`."""
        return self.manifest.get("fingerprint", "")

    def predict(
        self,
        papers: Any,
        limit: int = RANKING_LENGTH,
        threshold: float | None = None,
        max_topics: int | None = None,
        block: str | Sequence[str] = (),
        precision: float | None = None,
        recall: float = 0.0,
    ) -> pa.Table:
        """Give the papers their topics, exactly as `classify` would.

        Args:
            papers: What to classify. A paper without an id gets its position.
            limit: The length of `ranking`.
            threshold: One threshold for every topic, from 0.02 to 1, in place of the model's own.
            max_topics: The most direct topics that a paper gets. Their ancestors come on top.
            block: Ids of topics that are never given, with all that is below them.
            precision: Choose the topics, and mark papers as `accepted`, so that at least this share of the
                accepted papers' direct topics is right. A model that cannot promise it warns, and accepts none.
            recall: With `precision`, the least `expected_recall` of an accepted paper.

        Returns:
            A row for each paper, in order: `id`, `status`, `topics`, `ranking`, `model`, `direct`, `familiar`,
            `direct_scores`, `expected_precision`, `expected_recall` and `accepted`.

        Raises:
            InputError: The papers have no text columns, or values that are not text.
            UsageError: An argument is out of range, or `block` names no topic.
        """
        blocked = (block,) if isinstance(block, str) else tuple(block)
        policy = Policy(self.decider, self.taxonomy, threshold, max_topics, blocked, limit, precision, recall)
        if policy.promise and policy.promise["threshold"] is None:
            log.warning("%s", policy.promise["summary"])
        return self.decide(as_papers(papers), policy)

    def decide(self, papers: Papers, policy: Policy) -> pa.Table:
        """`predict`, with its settings as a policy of this model's `decider`."""
        rows = []
        for batch, scores, signals in self.assess_batches(papers, policy.places_needed):
            decisions = policy.decide(scores, signals.familiar)
            rows.append(to_rows(batch.ids, decisions, policy.taxonomy, self.fingerprint, signals.familiar))
        return pa.Table.from_batches(rows, ROWS)

    def assess_batches(
        self, papers: Papers, places: int = KEPT_PLACES
    ) -> Iterator[tuple[Papers, Scores, Signals]]:
        """`score_batches`, with the signals of how well the model knows each paper's kind."""
        scorer = self.scorer
        if not (
            self.profile
            and isinstance(scorer, TermScorer)
            and scorer.tokeniser == self.profile.lexicon.tokeniser
        ):
            for batch, scores in self.score_batches(papers, places):
                yield batch, scores, self.signals(batch, scores)
            return
        for batch in papers.batches(self.batch_size):
            has_text = batch.has_text()
            terms = Terms.of(batch, scorer.tokeniser)
            figures = self.profile.lexicon.measure(terms)
            probabilities = self.apply_calibration(scorer.score_terms(terms, batch), batch)
            del terms  # The next steps reuse its memory, which is still in the cache.
            probabilities[~has_text] = 0
            scores = replace(
                self.with_places(probabilities, has_text, places), is_bare_title=is_bare_title(batch)
            )
            yield batch, scores, self.profile.signals(scores, figures, self.lacks_metadata(batch))

    def signals(self, papers: Papers, scores: Scores) -> Signals:
        """For a batch that is scored already."""
        if self.profile is None:
            return Signals.unjudged(scores.has_text)
        figures = self.profile.lexicon.measure_papers(papers)
        return self.profile.signals(scores, figures, self.lacks_metadata(papers))

    def explain(self, papers: Any, topics: TopicIds | None = None) -> list[dict[str, list[Evidence]]]:
        """Find the words that speak for topics.

        Args:
            papers: As for `predict`.
            topics: Ids for all the papers, or a list of ids for each. By default they are a paper's assigned
                topics, or the first of its ranking if it has none.

        Returns:
            For each paper and topic id, the `text`, `weight` and `spans` of the words, best first.

        Raises:
            UsageError: An id is no topic's, or the lists of ids are not one for each paper.
        """
        return explain(self, self.readable(as_papers(papers)), topics)

    def reasons(self, papers: Any, topics: TopicIds | None = None) -> list[dict[str, Reason]]:
        """Find the names that matched and the nearest training papers. Takes what `explain` takes.

        Returns:
            For each paper and topic id, the `names` and the ids of the `neighbours`. A paper's dict is empty
            if the model has no reasons but its words: `wide` has, and so has an ensemble that holds it.
        """
        return find_reasons(self, self.readable(as_papers(papers)), topics)

    def save(self, folder: Location) -> ModelFiles:
        if self.profile:
            self.profile.save(folder)
        return super().save(folder)

    @classmethod
    def load(cls, path: PathLike) -> "Classifier":
        """Load the model in a folder. `hmltc.load` also takes MLflow URIs."""
        keep_freed_memory()
        folder = Location.of(path)
        manifest = check_model(folder)
        return cls.load_parts(folder, manifest["scorer"], manifest=manifest, profile=load_profile(folder))
