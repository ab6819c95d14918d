"""The settings of the `dataless` recipe, and how it is fitted."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders import fingerprint
from hmltc.data.corpus import Corpus
from hmltc.data.files.source import content_stamp
from hmltc.data.papers import Papers
from hmltc.data.readers.base import ReadOptions, Source
from hmltc.data.readers.formats import find_sources
from hmltc.data.readers.tally import Tally
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l2_normalise
from hmltc.models.base import Fitted, Recipe, Training
from hmltc.models.costs import BASE_MEMORY, CorpusSize, Cost
from hmltc.models.dataless.esa import ArticleIndex
from hmltc.models.dataless.scorer import FORMAT_VERSION, DatalessScorer
from hmltc.models.plan import Fit, FitContext
from hmltc.models.splits import given_dev

log = logging.getLogger(__name__)

_BATCH_PAPERS = 4096
_REMEDY = "Add descriptions in the articles' language, or use a knowledge_base that covers these subjects."
_AS_SETTINGS = (
    "For a knowledge base, --format, --encoding and --field are the settings format, encoding and fields, "
    "as in --set fields.abstract=NAME."
)

_BYTES_PER_WORD = 4  # of a file that may be compressed
_POSTINGS_PER_WORD = 0.5
_SECONDS_PER_WORD = 1e-6  # to read, clean and count it, twice
_SECONDS_PER_TOPIC = 0.5e-3
_COUNTING_MEMORY = 0.6e9


class DatalessRecipe(Recipe):
    """Compares papers with topics' names by the articles of a knowledge base that both are like. It uses no labels."""

    name: ClassVar[str] = "dataless"
    needs_torch: ClassVar[bool] = False

    knowledge_base: str | None = Field(None, min_length=1)
    format: str | None = None
    encoding: str | None = None
    fields: dict[str, str] = Field(default_factory=dict)

    terms: int = Field(200_000, ge=1, le=20_000_000)
    articles_per_term: int = Field(1000, ge=1)
    articles_per_text: int = Field(500, ge=1)

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        if self.knowledge_base is None and (self.format or self.encoding or self.fields):
            raise ValueError("format, encoding and fields say how to read knowledge_base, which is not set.")
        return self

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        if self.knowledge_base is None:
            return {}
        return {"knowledge_base": content_stamp(source.file for source in self._sources())}

    def estimate(self, size: CorpusSize) -> Cost:
        words = size.papers * size.words_per_paper
        if self.knowledge_base is not None:
            words = sum(map(_size, self._sources())) / _BYTES_PER_WORD
        postings = min(words * _POSTINGS_PER_WORD, self.terms * self.articles_per_term)
        seconds = words * _SECONDS_PER_WORD + size.leaves * _SECONDS_PER_TOPIC
        entries = postings + size.leaves * self.articles_per_text
        return Cost(seconds, BASE_MEMORY + min(_COUNTING_MEMORY, 50 * words) + 32 * entries)

    def fit(self, job: Training) -> Fitted:
        if self.knowledge_base is None:
            log.info("No knowledge_base is set, so the corpus's own papers serve as its articles.")
        base = self.inputs(job.corpus) or job.corpus.fingerprint
        inputs = [FORMAT_VERSION, fingerprint(base), job.taxonomy.fingerprint, self.model_dump()]
        work = partial(self._learn_on_worker, job.corpus, self._sources())
        result = job.run([Fit(self.name, work, inputs, needs_torch=False)])[self.name]

        scorer = DatalessScorer.load(result.folder)
        trained = scorer.lineage.sum(axis=0) > 0
        unknown = job.taxonomy.id_array.filter(job.taxonomy.is_leaf & ~trained)
        if len(unknown):
            shown = ", ".join(map(repr, unknown[:3].to_pylist()))
            log.warning("No article has a word of %d of the topics (%s). %s", len(unknown), shown, _REMEDY)
        details = {name: int(value) for name, value in result.metrics.items()}
        if details["rejected_articles"]:
            log.warning(
                "%s records of %s cannot be read, and were left out. hmltc inspect shows the first of them.",
                f"{details['rejected_articles']:,}",
                self.knowledge_base,
            )
        return Fitted(scorer, job.corpus.labelled(), given_dev(job.corpus), trained, details=details)

    def _sources(self) -> list[Source]:
        if self.knowledge_base is None:
            return []
        try:
            return find_sources(
                [self.knowledge_base], ReadOptions.of(self.format, self.encoding, self.fields)
            )
        except (InputError, UsageError) as error:
            hint = f" {_AS_SETTINGS}" if " --" in str(error) else ""
            kind = UsageError if isinstance(error, UsageError) else InputError
            raise kind(f"knowledge_base: {error}{hint}") from None

    def _learn_on_worker(
        self, corpus: Corpus, sources: list[Source], context: FitContext
    ) -> dict[str, float]:
        """Reads the articles twice, as a stream: for the terms, and then for the index."""
        tallies = [Tally(source) for source in sources]
        vocabulary = Vocabulary.learn(_articles(corpus, tallies), self.terms)
        if not len(vocabulary):
            raise InputError(
                f"{self.knowledge_base or corpus.folder} has no titles or texts to serve as a knowledge base."
            )
        context.report(0.5)
        articles = _articles(corpus, [Tally(source) for source in sources])
        index = ArticleIndex.build(vocabulary, articles, self.articles_per_term, self.articles_per_text)
        describe_leaves(index, corpus.taxonomy).save(context.out)
        return {
            "articles": index.postings.shape[1],
            "rejected_articles": sum(tally.counts["rejected"] for tally in tallies),
            "terms": len(vocabulary),
        }


def describe_leaves(index: ArticleIndex, taxonomy: Taxonomy) -> DatalessScorer:
    """Interpret each topic's names and description. A topic with no known child stands as a leaf itself."""
    texts = {
        "title": taxonomy.name_array,
        "keywords": taxonomy.other_names_array,
        "abstract": taxonomy.description_array,
    }
    term_vectors = index.vocabulary.vectors_in_batches(Papers.of(pa.table(texts)))
    is_known = np.diff(term_vectors.indptr) > 0
    known_under = taxonomy.lineage.T @ is_known.astype(np.int64)  # with the topic itself
    leaves = np.flatnonzero(is_known & (known_under == 1))
    if not len(leaves):
        raise InputError(f"No topic's name or description has a word of the knowledge base. {_REMEDY}")
    articles = l2_normalise(index.interpret(term_vectors[leaves]))
    return DatalessScorer(index, articles.T.tocsr(), taxonomy.lineage[leaves].astype(np.float32))


def _articles(corpus: Corpus, tallies: list[Tally]) -> Iterator[Papers]:
    """Those of the knowledge base's files or, with none, the papers that were not set aside as dev or test."""
    if not tallies:
        yield from corpus.papers(*corpus.open_splits).batches(_BATCH_PAPERS)
    for tally in tallies:
        yield from tally.papers()


def _size(source: Source) -> int:
    files = source.file.files() if source.file.is_folder() else [source.file]
    return sum(file.info().size for file in files)
