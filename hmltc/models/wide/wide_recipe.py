"""The settings of the `wide` recipe, and its plan of fits."""

import logging
from dataclasses import asdict, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from hmltc.core.errors import choices_hint
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.text.languages import SNOWBALL
from hmltc.features.analysis import Analyser
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.features.metadata import KEYED_FIELDS
from hmltc.models.base import Fitted, Recipe, Training
from hmltc.models.costs import CorpusSize, Cost
from hmltc.models.plan import workers_to_share
from hmltc.models.preprocessing import choose_preprocessor
from hmltc.models.sentences.encoder import topic_texts
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.wide import first_day
from hmltc.models.wide.fits import SourceFitter
from hmltc.models.wide.long_texts import LongTexts, has_only_titles
from hmltc.models.wide.on_dev import field_gains, fit_passage_weights
from hmltc.models.wide.ranker import Ranker
from hmltc.models.wide.scorer import FORMAT_VERSION, PretrainedWideScorer, WideScorer
from hmltc.models.wide.sources import linear, pretrained
from hmltc.models.wide.sources.base import LearningOptions, PretrainedVectors
from hmltc.models.wide.sources.table import PRETRAINED, SOURCES
from hmltc.models.wide.splits import LEAST_RANKER_PAPERS, Slice, folds, train_and_dev
from hmltc.models.wide.topic_names import bare_names
from hmltc.models.wide.training_set import TrainingSet

log = logging.getLogger(__name__)

_SAMPLE_PAPERS = 2000
_FEW_WORDS = 1_000_000  # In a corpus with fewer, a term that one paper has is worth keeping.
_SPARK_WORDS = 20_000_000  # Fewer are counted before Spark would have started.
_TERM_BYTES = 28
_TERMS_SHARE_OF_MODEL = 0.1
_LEARNED_SOURCE_PAPERS = 500  # labelled papers, below which gradient descent finds nothing new
_WIDE_EMBEDDING_PAPERS = 20_000
_USAGE_PAPERS = 3000  # labelled papers, from which on they show how names are used
_RELATED_LABELS = 3  # With fewer to a paper, one label says little of the others.
_LEAST_FIELD_PAPERS = 50
_THRESHOLD_PAPERS = 200  # A smaller dev split sets a worse threshold than the folds do.
_COMMON_TOPIC_PAPERS = 5
_OPENING_WORDS = 900  # No source reads more of a paper.
_WORDS_PER_TOPIC = 10
_BYTES_PER_VECTOR = 6000  # of 384 numbers, with the copies that a fit makes


class WideRecipe(Recipe):
    """Retrieve, then rank: for taxonomies in which most topics have few examples or none."""

    name: ClassVar[str] = "wide"

    languages: list[str] | None = Field(
        None, description="ISO 639-1 codes, as in fi,sv; [] stems nothing. By default they are detected."
    )
    sources: list[str] | None = Field(
        None, min_length=1, description="The sources of candidates. By default, those that suit the corpus."
    )
    metadata: bool = Field(True, description="Whether to use authors, venue, publisher, year and classes.")
    max_megabytes: int = Field(
        1000,
        ge=1,
        description="The most room for what the model learns from the papers. Names and an encoder come on top.",
    )
    terms: int = Field(
        1_500_000, ge=1, le=20_000_000, description="The most stems and pairs of stems to keep."
    )
    width: int | None = Field(
        None,
        ge=2,
        le=2048,
        description="Of the embedding. By default 128, or 256 from 20,000 labelled papers on.",
    )
    epochs: float | None = Field(
        None, gt=0, description="Of the embedding. By default 4 to 30, by the corpus's size."
    )
    pretrained: str | None = Field(
        None,
        min_length=1,
        description="A sentence encoder, which adds the source pretrained and makes scoring slow.",
    )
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
            if code not in (*SNOWBALL, "ja", "ko", "th", "zh"):
                raise ValueError(
                    f"Snowball has no stemmer for {code!r}; [] stems nothing. {choices_hint(code, SNOWBALL, 40)}"
                )
        return list(dict.fromkeys(codes))

    @field_validator("sources")
    @classmethod
    def _check_sources(cls, sources: list[str] | None) -> list[str] | None:
        if sources is None:
            return None
        for source in sources:
            if source not in SOURCES:
                raise ValueError(f"There is no source {source!r}. {choices_hint(source, SOURCES)}")
        if set(sources) <= {"metadata", "related", "usage"}:
            raise ValueError(
                "None of these sources proposes topics from a paper's text. Add one, such as names."
            )
        return [source for source in SOURCES if source in sources]

    @model_validator(mode="after")
    def _check_pretrained(self) -> Self:
        if PRETRAINED in (self.sources or ()) and self.pretrained is None:
            raise ValueError("The source pretrained needs an encoder: name one in the setting `pretrained`.")
        return self

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        return {} if self.pretrained is None else {"pretrained": self.encoding.identify(self.pretrained)}

    def estimate(self, size: CorpusSize) -> Cost:
        # The constants are from the runs in docs/benchmarks.md.
        words = size.labelled * min(size.words_per_paper, _OPENING_WORDS)
        width = self._width(size.labelled)
        embedding_fits = 0.2 + len(folds(size.labelled))
        per_word = 0.8e-6 * (1 + embedding_fits * width / 256)
        seconds = 25 + per_word * words + 1.5e-4 * size.labelled + 2e-4 * size.topics
        # A fit streams the papers, so past a point only the model's size counts.
        learned = min(60 * words, 0.5e9 + 1e6 * self.max_megabytes)
        memory = 0.8e9 + learned + (1000 + 4 * width) * size.topics
        cost = Cost(seconds, memory)
        if self.pretrained is None:
            return cost
        encoded = min(size.labelled, pretrained.MOST_PAPERS)
        papers_seconds = self.encoding.seconds(encoded, size.words_per_paper)
        names_seconds = self.encoding.seconds(size.topics, _WORDS_PER_TOPIC)
        vectors_memory = _BYTES_PER_VECTOR * (encoded + size.topics)
        return Cost(cost.seconds + papers_seconds + names_seconds, memory + vectors_memory)

    @property
    def preprocessing_key(self) -> str:
        return fingerprint(self.name, self.languages)

    def preprocess(self, job: Training) -> None:
        self.source_fitter(job, train_and_dev(job.corpus)[0])

    def fit(self, job: Training) -> Fitted:
        train, dev = train_and_dev(job.corpus)
        fitter = self.source_fitter(job, train)
        papers = fitter.papers
        languages = ", ".join(papers.analyser.languages) or "none"
        log.info("Languages: %s. The setting `languages` changes them.", languages)
        inputs = [FORMAT_VERSION, papers.folder.name, self.model_dump()]
        vectors = None
        if self.pretrained is not None:
            vectors = SentenceVectors.prepare(self.pretrained, self.encoding, job.work, "leave it out")
            folder = _encode(job, train.run(0, pretrained.MOST_PAPERS), dev, vectors)
            fitter = replace(fitter, sentences=folder)
            inputs.append(folder.name)
        memory = int(self.estimate(CorpusSize.of(job.corpus)).memory)
        done = job.run(fitter.plan(inputs, memory, workers_to_share(len(train), job.run)))

        retriever = fitter.fitted(done)
        details = {
            "languages": papers.analyser.languages,
            "terms": len(retriever.statistics.terms),
            "sources": list(retriever.sources),
        }
        if papers.folds:
            folds_done = [result for name, result in done.items() if name.startswith("fold-")]
            for metric in ("candidates_per_paper", "candidate_recall"):
                details[metric] = round(float(np.mean([fold.metrics[metric] for fold in folds_done])), 3)
            ranker = load_mapped(done["ranker"].folder, Ranker)
            threshold = done["ranker"].metrics["threshold"]
        else:
            log.warning(
                "With under %d labelled papers, wide goes by the topics' names. A few dozen would improve it.",
                LEAST_RANKER_PAPERS,
            )
            ranker = Ranker.of_weights(first_day.fixed_weights(retriever.feature_names))
            threshold = first_day.THRESHOLD

        parts = (retriever, ranker, papers.long_texts, papers.fields)
        scorer = WideScorer(*parts) if vectors is None else PretrainedWideScorer(*parts, vectors)
        scorer = fit_passage_weights(scorer, dev)
        if papers.fields and len(dev):
            details["field_gains"] = field_gains(scorer, dev)
        topics = len(job.taxonomy)
        thresholds = np.full(topics, threshold, np.float32) if len(dev) < _THRESHOLD_PAPERS else None
        return Fitted(scorer, train, dev, np.ones(topics, dtype=bool), thresholds, details=details)

    def source_fitter(self, job: Training, train: Slice) -> SourceFitter:
        """Turn the training papers into shards and sums, unless an earlier run did."""
        corpus = job.corpus
        papers_per_topic = train.topic_counts(own=True)
        labelled_sample = train.head(_SAMPLE_PAPERS)
        has_folds = len(train) >= LEAST_RANKER_PAPERS
        long_texts = LongTexts.of(titles_only=has_folds and has_only_titles(labelled_sample))
        openings = long_texts.openings(corpus.papers("train").head(_SAMPLE_PAPERS))
        names_in_use = corpus.taxonomy.name_array.filter(papers_per_topic >= _COMMON_TOPIC_PAPERS)
        analyser = Analyser.learn(openings, bare_names(corpus.taxonomy), names_in_use, self.languages)

        words = len(train) * len(analyser.papers(openings).codes) / max(1, len(openings))
        fields = self._metadata_fields(labelled_sample)
        sources = self._sources(len(train), papers_per_topic, fields)
        max_bytes = 1e6 * self.max_megabytes
        most_terms = min(self.terms, int(_TERMS_SHARE_OF_MODEL * max_bytes / _TERM_BYTES))
        key = fingerprint(
            FORMAT_VERSION, train.fingerprint, asdict(analyser), fields, sources, most_terms, max_bytes
        )
        papers = TrainingSet(
            folder=job.work / f"papers-{key}",
            train=train,
            folds=folds(len(train)),
            analyser=analyser,
            long_texts=long_texts,
            fields=fields,
            sources=sources,
            least_papers=1 if words < _FEW_WORDS else 2,
            most_terms=most_terms,
            max_bytes=max_bytes,
        )
        papers.write(choose_preprocessor(job, is_large=words >= _SPARK_WORDS), words)
        return SourceFitter(papers, LearningOptions(self.seed, self._width(len(train)), self.epochs))

    def _width(self, labelled: int) -> int:
        return self.width or (256 if labelled >= _WIDE_EMBEDDING_PAPERS else 128)

    def _metadata_fields(self, sample: Papers) -> tuple[str, ...]:
        """Those that enough of the training papers have for the ranker to learn their worth."""
        if not self.metadata or (self.sources is not None and "metadata" not in self.sources):
            return ()
        return tuple(field for field in KEYED_FIELDS if sample.has(field).sum() >= _LEAST_FIELD_PAPERS)

    def _sources(self, labelled: int, papers_per_topic: np.ndarray, fields: tuple[str, ...]) -> list[str]:
        """Those that the settings ask for, less those that have too little to learn from."""
        wanted = set(self.sources or SOURCES)
        if self.sources is None:
            if 2 * np.sort(papers_per_topic)[-linear.TOPICS :].sum() < papers_per_topic.sum():
                wanted.remove("linear")  # It earns its time only where its topics are half of all labels.
            if labelled < _LEARNED_SOURCE_PAPERS and self.width is None and self.epochs is None:
                wanted -= {"embedding", "linear"}
            if labelled >= _USAGE_PAPERS:
                wanted.remove("usage")
                if papers_per_topic.sum() < _RELATED_LABELS * labelled:
                    wanted.remove("related")
        if labelled < LEAST_RANKER_PAPERS:
            wanted = set(first_day.SOURCES)
        if not fields:
            wanted.discard("metadata")
        if self.pretrained is None:
            wanted.discard(PRETRAINED)
        else:
            wanted.add(PRETRAINED)
        return [source for source in SOURCES if source in wanted]


def _encode(job: Training, train: Selection, dev: Selection, vectors: SentenceVectors) -> Location:
    """Store the vectors of the training papers and of the topics' names where the fits can read them."""
    encoded = vectors.for_corpus(job, train, dev, topic_texts(job.taxonomy))
    folder = job.work / f"sentences-{fingerprint(train.fingerprint, vectors.encoder.description)}"
    save_mapped(folder, PretrainedVectors(encoded.train, encoded.others))
    return folder
