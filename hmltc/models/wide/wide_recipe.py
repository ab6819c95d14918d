"""The settings of the `wide` recipe, and its plan of fits."""

import logging
from dataclasses import asdict, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator, model_validator

from hmltc.core.errors import choices_hint
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.text.languages import SNOWBALL
from hmltc.features.analysis import Analyser
from hmltc.features.stem_vectors import COUNTS_SCHEMA, count_terms
from hmltc.models.base import Fitted, Recipe, Training
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.plan import Fit
from hmltc.models.preprocessing import InProcess
from hmltc.models.sentences.encoder import topic_texts
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.wide.fits import SourceFitter, fit_ranker
from hmltc.models.wide.mapped import load_mapped, save_mapped
from hmltc.models.wide.minibatches import LearningOptions
from hmltc.models.wide.ranker import Ranker
from hmltc.models.wide.retriever import Retriever
from hmltc.models.wide.scorer import FORMAT_VERSION, PretrainedWideScorer, WideScorer
from hmltc.models.wide.sources.base import PretrainedVectors
from hmltc.models.wide.sources.table import PRETRAINED, SOURCES
from hmltc.models.wide.splits import LEAST_RANKER_PAPERS, Slice, folds, train_and_dev

log = logging.getLogger(__name__)

_SAMPLE_PAPERS = 2000
_FEW_WORDS = 3_000_000  # In a corpus with fewer, a term that one paper has is worth keeping.
_DEFAULT_SOURCES = tuple(source for source in SOURCES if source != PRETRAINED)
_UNTRAINED_SOURCES = ("neighbours", "names", "characters")
_COMMON_TOPIC_PAPERS = 5
_WORDS_PER_TOPIC = 10
_BYTES_PER_VECTOR = 6000  # of 384 numbers, with the copies that a fit makes


class WideRecipe(Recipe):
    """Retrieve, then rank: for taxonomies in which most topics have few examples or none."""

    name: ClassVar[str] = "wide"

    languages: list[str] | None = None
    sources: list[str] = Field(default_factory=lambda: list(_DEFAULT_SOURCES), min_length=1)
    terms: int = Field(1_500_000, ge=1, le=20_000_000)
    width: int = Field(256, ge=2, le=2048)
    epochs: float | None = Field(None, gt=0)
    pretrained: str | None = Field(None, min_length=1)
    encoding: EncoderSettings = Field(default_factory=EncoderSettings)

    @field_validator("languages", "sources", mode="before")
    @classmethod
    def _split_text(cls, value: object) -> object:
        """So that `--set languages=de,en` works as it is typed."""
        return value.strip("[]").replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("languages")
    @classmethod
    def _check_languages(cls, languages: list[str] | None) -> list[str] | None:
        if languages is None:
            return None
        by_name = {name: code for code, name in SNOWBALL.items()}
        codes = [by_name.get(language.lower(), language.lower()) for language in languages]
        for code in codes:
            if code not in SNOWBALL:
                raise ValueError(
                    f"Snowball has no stemmer for {code!r}; [] stems nothing. {choices_hint(code, SNOWBALL, 40)}"
                )
        return list(dict.fromkeys(codes))

    @field_validator("sources")
    @classmethod
    def _check_sources(cls, sources: list[str]) -> list[str]:
        for source in sources:
            if source not in SOURCES:
                raise ValueError(f"There is no source {source!r}. {choices_hint(source, SOURCES)}")
        return [source for source in SOURCES if source in sources]

    @model_validator(mode="after")
    def _check_pretrained(self) -> Self:
        if PRETRAINED in self.sources and self.pretrained is None:
            raise ValueError("The source pretrained needs an encoder: name one in the setting `pretrained`.")
        return self

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        return {} if self.pretrained is None else {"pretrained": self.encoding.identify(self.pretrained)}

    def estimate(self, size: CorpusSize) -> Cost:
        # The constants are from the runs in docs/benchmarks.md.
        words = size.labelled * size.words_per_paper
        source_fits = 1 + len(folds(size.labelled))
        per_fit = 8e-6 * words * self.width / 256 + 3e-4 * size.labelled + 6e-5 * size.topics
        memory = 1e9 + 110 * words + (1500 + 12 * self.width) * size.topics
        cost = Cost(seconds=60 + source_fits * per_fit, memory=memory)
        if self.pretrained is None:
            return cost
        papers_seconds = self.encoding.seconds(size.labelled, size.words_per_paper)
        names_seconds = self.encoding.seconds(size.topics, _WORDS_PER_TOPIC)
        vectors_memory = _BYTES_PER_VECTOR * (size.labelled + size.topics)
        return Cost(cost.seconds + papers_seconds + names_seconds, memory + vectors_memory)

    @property
    def preprocessing_key(self) -> str:
        return fingerprint(self.name, self.languages)

    def preprocess(self, job: Training) -> None:
        self.source_fitter(job, train_and_dev(job.corpus)[0])

    def fit(self, job: Training) -> Fitted:
        train, dev = train_and_dev(job.corpus)
        fitter = self.source_fitter(job, train)
        log.info(
            "Languages: %s. The setting `languages` changes them.",
            ", ".join(fitter.analyser.languages) or "none",
        )
        inputs = [FORMAT_VERSION, train.fingerprint, self.model_dump()]
        vectors = None
        if self.pretrained is not None:
            vectors = SentenceVectors.prepare(self.pretrained, self.encoding, job.work, "leave it out")
            folder = _encode(job, train, dev, vectors)
            sources = [source for source in SOURCES if source in (*fitter.sources, PRETRAINED)]
            fitter = replace(fitter, sources=sources, sentences=folder)
            inputs.append(folder.name)
        fold_fits = [
            Fit(f"fold-{number}", partial(fitter.fit_fold, fold), inputs)
            for number, fold in enumerate(folds(len(train)), 1)
        ]
        fold_names = tuple(fit.name for fit in fold_fits)
        fits = [*fold_fits, Fit("sources", fitter.fit_all, inputs, needs_torch=bool(fold_fits))]
        if fold_fits:
            fits.append(Fit("ranker", partial(fit_ranker, self.seed), inputs, after=fold_names))
        else:
            log.warning(
                "With under %d labelled training papers, wide learns no ranker, and goes mostly by names.",
                LEAST_RANKER_PAPERS,
            )
        done = job.run(fits)

        retriever = Retriever.load(done["sources"].folder)
        details = {"languages": fitter.analyser.languages, "terms": len(retriever.statistics.terms)}
        if fold_fits:
            ranker = load_mapped(done["ranker"].folder, Ranker)
            for metric in ("candidates_per_paper", "candidate_recall"):
                details[metric] = round(
                    float(np.mean([done[name].metrics[metric] for name in fold_names])), 3
                )
        else:
            ranker = Ranker.untrained(retriever.feature_names)
        every_topic = np.ones(len(job.taxonomy), dtype=bool)
        scorer = WideScorer(retriever, ranker)
        if vectors is not None:
            scorer = PretrainedWideScorer(retriever, ranker, vectors)
        return Fitted(scorer, train, dev, trained=every_topic, details=details)

    def source_fitter(self, job: Training, train: Selection) -> SourceFitter:
        """Count the training papers' terms on Spark, unless an earlier run did."""
        analyser = self._analyser(job.corpus)
        size = CorpusSize.of(job.corpus)
        least = 1 if size.labelled * size.words_per_paper < _FEW_WORDS else 2
        counts = (
            job.work / f"terms-{fingerprint(FORMAT_VERSION, train.fingerprint, asdict(analyser))}.parquet"
        )
        if not counts.exists():
            counts.write_table(_count_terms(job, train, analyser, least))
        sources = self.sources if folds(len(train)) else _UNTRAINED_SOURCES
        options = LearningOptions(self.seed, self.width, self.epochs)
        return SourceFitter(train, analyser, counts, least, self.terms, sources, options)

    def _analyser(self, corpus: Corpus) -> Analyser:
        is_common = corpus.labelled("train").topic_counts(own=True) >= _COMMON_TOPIC_PAPERS
        sample = corpus.papers("train").head(_SAMPLE_PAPERS)
        return Analyser.learn(sample, corpus.taxonomy.name_array.filter(is_common), self.languages)


def _encode(job: Training, train: Selection, dev: Selection, vectors: SentenceVectors) -> Location:
    """Store the vectors of the training papers and of the topics' names where the fits can read them."""
    encoded = vectors.for_corpus(job, train, dev, topic_texts(job.taxonomy))
    folder = job.work / f"sentences-{fingerprint(train.fingerprint, vectors.encoder.description)}"
    save_mapped(folder, PretrainedVectors(encoded.train, encoded.others))
    return folder


def _count_terms(job: Training, train: Selection, analyser: Analyser, least: int) -> pa.Table:
    if not len(train):
        return COUNTS_SCHEMA.empty_table()
    rows = partial(count_terms, analyser)
    if isinstance(train, Slice):
        # Spark reads whole files, so its tasks are told which papers are held out.
        held_out = Slice.of(train, train.stop, len(job.corpus.labelled("train")))
        rows = partial(_count_others, analyser, held_out.head(len(held_out)).ids)
    return (job.preprocessor or InProcess)().sum_by_key(train, rows, COUNTS_SCHEMA, least)


def _count_others(analyser: Analyser, ids: pa.Array, papers: Papers) -> pa.Table:
    return count_terms(analyser, Papers(papers.table.filter(~pc.field("id").isin(ids))))
