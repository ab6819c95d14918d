"""From a corpus and settings to what the fits need: tokens, topics, and the weights to start from."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from hmltc.core.arrays import save_arrays
from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint, fingerprint_files
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.base import Training
from hmltc.models.preprocessing import InProcess
from hmltc.models.scihtc.architecture import Architecture
from hmltc.models.scihtc.data import TrainingData
from hmltc.models.scihtc.pretrained import Pretrained
from hmltc.models.scihtc.settings import SciHtcSettings
from hmltc.models.scihtc.shards import ShardWriter, TokenShards
from hmltc.models.scihtc.tokens import InputLayout, PaperTokenizer, StemVocabulary, WordPieceVocabulary
from hmltc.models.scihtc.vectors import corpus_vectors, file_vectors, file_width
from hmltc.models.scihtc.words import WordSplitter
from hmltc.models.splits import given_dev, open_examples

log = logging.getLogger(__name__)

_FEW_PER_TOPIC = 10  # With fewer, a tenth of the papers would not hold one for each topic.
_FEW_PAPERS = 100
_DIMENSIONS = 300


def choose_papers(corpus: Corpus) -> tuple[Selection, Selection]:
    """Train and dev papers. Where labels are few, none is spared for a dev split that the user did not give."""
    examples = open_examples(corpus)
    topics = int((examples.topic_counts(own=True) > 0).sum())
    if len(examples) < max(_FEW_PAPERS, _FEW_PER_TOPIC * topics):
        return examples, given_dev(corpus)
    return corpus.labelled("train"), corpus.labelled("dev")


def choose_topics(settings: SciHtcSettings, taxonomy: Taxonomy, papers: np.ndarray) -> list[int]:
    columns = np.flatnonzero((taxonomy.levels <= settings.max_depth) & (papers >= settings.min_papers))
    if not len(columns):
        raise InputError(
            f"No topic has the {settings.min_papers:,} training papers that min_papers asks for: the largest has "
            f"{papers.max():,}. Lower min_papers, label more papers, or use --recipe weak."
        )
    return columns.tolist()


def prepare(settings: SciHtcSettings, job: Training) -> tuple[PaperTokenizer, TrainingData]:
    """Tokenise the corpus and store the initial weights. What an earlier call did is not done again."""
    train_papers, dev_papers = choose_papers(job.corpus)
    preprocessor = job.preprocessor() if job.preprocessor else InProcess()
    writer = ShardWriter(preprocessor, job.work, settings.require_keywords)
    pretrained = Pretrained.load(settings.pretrained) if settings.encoder == "transformer" else None
    splitter = WordSplitter(pretrained is None, settings.max_tokens, settings.max_keyword_tokens)
    vocabulary = (
        WordPieceVocabulary(pretrained.tokenizer) if pretrained else writer.stems(train_papers, splitter)
    )
    tokenizer = PaperTokenizer(splitter, vocabulary)
    train = writer.shards(train_papers, tokenizer)
    dev = writer.shards(dev_papers, tokenizer)
    _check_keywords(settings, train, job.corpus)

    columns = choose_topics(settings, job.taxonomy, train.topic_counts(job.taxonomy))
    training_layout, layout = _layouts(settings, pretrained)
    if isinstance(vocabulary, StemVocabulary):
        options, initial_weights = _from_vectors(settings, vocabulary, train, layout, job.work)
    else:
        assert pretrained is not None
        options, initial_weights = _from_pretrained(pretrained, job.work)
    architecture = Architecture(
        encoder=settings.encoder,
        options=options,
        outputs=len(columns) if settings.has_one_network else 1,
        labels_keywords=settings.keywords == "multitask",
    )
    data = TrainingData(
        job.taxonomy, columns, train, dev, training_layout, layout, architecture, initial_weights
    )
    return tokenizer, data


def _check_keywords(settings: SciHtcSettings, train: TokenShards, corpus: Corpus) -> None:
    is_needed = settings.require_keywords or settings.keywords == "only"
    is_used = is_needed or settings.keywords != "none"
    if not is_used or train.has_keywords():
        return
    if is_needed:
        raise InputError(
            f"No training paper in {corpus.folder} has keywords, which these settings require. "
            "Prepare it with a keywords field, or set keywords to none and require_keywords to false."
        )
    log.warning("No training paper has keywords, so keywords = %r teaches nothing.", settings.keywords)


def _layouts(settings: SciHtcSettings, pretrained: Pretrained | None) -> tuple[InputLayout, InputLayout]:
    """For training, and for prediction."""
    has_text = settings.keywords != "only"
    has_keywords = settings.keywords in ("concat", "train-only", "only")
    if pretrained is None:
        limit = has_text * settings.max_tokens + has_keywords * settings.max_keyword_tokens
        training = InputLayout(has_text, has_keywords, limit)
    else:
        training = InputLayout(
            has_text, has_keywords, pretrained.limit, pretrained.opening, pretrained.closing
        )
    prediction = replace(training, keywords=False) if settings.keywords == "train-only" else training
    return training, prediction


def _from_pretrained(pretrained: Pretrained, work: Location) -> tuple[dict[str, Any], Location]:
    """Workers read the weights from the scratch space, so only the driver needs to reach the hub."""
    file = work / f"{pretrained.fingerprint}.safetensors"
    if not file.exists():
        save_arrays(file, {f"encoder.model.{name}": value for name, value in pretrained.weights.items()})
    return {"config": pretrained.config}, file


def _from_vectors(
    settings: SciHtcSettings, stems: StemVocabulary, train: TokenShards, layout: InputLayout, work: Location
) -> tuple[dict[str, Any], Location]:
    """The encoder's options, and the file of its initial word vectors."""
    source = Location.of(settings.word_vectors) if settings.word_vectors else None
    width = file_width(source) if source else settings.dimensions or _DIMENSIONS
    source_key = fingerprint_files([source]) if source else None
    key = fingerprint("vectors", train.folder.name, width, settings.seed, source_key)
    file = work / f"{key}.safetensors"
    if not file.exists():
        if source:
            vectors = file_vectors(source, stems, settings.seed)
        else:
            vectors = corpus_vectors(train, len(stems), width, settings.seed)
        save_arrays(file, {"encoder.embedding.weight": vectors})
    options = {"tokens": len(stems), "embedding_size": width}
    if settings.encoder == "bilstm":
        options["dense_size"] = 72 if settings.has_one_network else 16  # Appendix D
    else:
        options["length"] = layout.limit
    return options, file
