"""The word vectors from which the LSTM and the CNN start."""

import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.features.concepts.embeddings import ppmi_embeddings
from hmltc.models.scihtc.shards import TokenShards
from hmltc.models.scihtc.tokens import UNKNOWN, StemVocabulary
from hmltc.models.scihtc.words import stem

_STANDARD_DEVIATION = 0.4  # about that of GloVe's numbers
_WINDOW = 5
_MAX_SHARDS = 100


def corpus_vectors(shards: TokenShards, tokens: int, width: int, seed: int) -> np.ndarray:
    """Vectors from how often stems stand near each other in the training papers."""
    counts = sparse.csr_array((tokens, tokens), dtype=np.float32)
    for table in islice(shards.tables(["text"]), _MAX_SHARDS):
        texts = table["text"].combine_chunks()
        ids = texts.flatten().to_numpy()
        papers = pc.list_parent_indices(texts).to_numpy()
        for gap in range(1, _WINDOW + 1):
            same_paper = papers[gap:] == papers[:-gap]
            later = ids[gap:][same_paper]
            earlier = ids[:-gap][same_paper]
            weights = np.full(len(later), 1 / gap, np.float32)
            counts += sparse.csr_array((weights, (later, earlier)), shape=counts.shape)
    return ppmi_embeddings(counts + counts.T, width, seed) * np.float32(_STANDARD_DEVIATION * width**0.5)


def file_vectors(file: Location, stems: StemVocabulary, seed: int) -> np.ndarray:
    """A stem gets the vector of the file's first word that has it. One that has none starts at random."""
    width = file_width(file)
    found: dict[int, np.ndarray] = {}
    for number, line in _lines(file):
        word = line.partition(" ")[0]
        id_ = stems.ids.get(stem(word.lower()), UNKNOWN)
        if id_ == UNKNOWN or id_ in found:
            continue
        fields = line.split(" ")
        if len(fields) <= width + 1:  # Some of GloVe's words hold spaces, and so have more fields.
            found[id_] = _numbers(fields[1:], width, f"{file}, line {number}")
    if not found:
        raise InputError(
            f"{file} has none of the corpus's words. Give other word_vectors, or leave them out."
        )
    known = np.stack(list(found.values()))
    vectors = np.random.default_rng(seed).normal(0, known.std(), (len(stems), width)).astype(np.float32)
    vectors[list(found)] = known
    return vectors


def file_width(file: Location) -> int:
    for number, line in _lines(file):
        fields = line.split(" ")[1:]
        return len(_numbers(fields, max(1, len(fields)), f"{file}, line {number}"))
    raise InputError(f"{file} holds no word vectors.")


def _lines(file: Location) -> Iterator[tuple[int, str]]:
    with file.open() as source:
        for number, line in enumerate(io.TextIOWrapper(source, "utf-8-sig", "replace"), 1):
            # word2vec's format begins with the number of words and their width.
            is_header = number == 1 and [field.isdigit() for field in line.split()] == [True, True]
            if line.strip() and not is_header:
                yield number, line.rstrip()


def _numbers(fields: list[str], width: int, where: str) -> np.ndarray:
    try:
        vector = np.array(fields, np.float32)
    except ValueError:
        vector = np.array([])
    if len(vector) != width or not np.isfinite(vector).all():
        raise InputError(
            f"{where}: expected a word and {width} numbers, with spaces between them. "
            "word_vectors must be a GloVe or word2vec text file, not a binary or a compressed one."
        )
    return vector
