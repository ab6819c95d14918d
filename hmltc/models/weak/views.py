"""The views of `weak`'s teacher: words, a space learned from them, an encoder's space, and concepts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hmltc.data.papers import Papers
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.vocabulary import Vocabulary
from hmltc.features.weighting import l1_normalise, l2_normalise
from hmltc.models.seeds.matching import match_topics
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.space import centred, term_vectors
from hmltc.models.self_training.texts import TopicTexts
from hmltc.models.self_training.views import View, prototype_view
from hmltc.models.sentences.encoder import paper_texts

_TERMS = 50_000
_BATCH_PAPERS = 4096
_RIDGE = 1.0
_TEXT_WORTH = 6  # So many examples weigh as much as a leaf's names and description.


@dataclass(frozen=True)
class TextVectors:
    """The sample and the topics' texts as TF-IDF vectors over the sample's terms."""

    papers: sparse.csr_array
    names: sparse.csr_array
    descriptions: sparse.csr_array

    @classmethod
    def of(cls, sample: Papers, texts: TopicTexts) -> "TextVectors":
        vocabulary = Vocabulary.learn(sample.batches(_BATCH_PAPERS), _TERMS)
        return cls(
            papers=vocabulary.vectors_in_batches(sample),
            names=vocabulary.vectors_in_batches(_as_papers(texts.names)),
            descriptions=vocabulary.vectors_in_batches(_as_papers(texts.descriptions)),
        )


def word_view(vectors: TextVectors, leaves: Classes) -> View:
    """TF-IDF cosines with a leaf's names and description."""
    topics = vectors.names + vectors.descriptions
    return View(vectors.papers, topics[leaves.columns].T.tocsr())


def embedding_view(
    vectors: TextVectors, texts: TopicTexts, leaves: Classes, dimensions: int, seed: int
) -> View:
    """Cosines in a space that is learned from the sample."""
    terms = term_vectors(vectors.papers, dimensions, seed)
    papers = vectors.papers @ terms
    names = centred(vectors.names @ terms, papers)
    descriptions = centred(vectors.descriptions @ terms, papers)
    return prototype_view(centred(papers), texts.with_ancestors(names + descriptions), leaves, _TEXT_WORTH)


def encoder_view(
    embed: Callable[[list[str]], np.ndarray],
    first_papers: Papers,
    embeddings: np.ndarray,
    texts: TopicTexts,
    leaves: Classes,
) -> View:
    """Cosines in a pretrained encoder's space.

    The encoder reads only the first papers. Ridge regression from the sample's `embeddings` gives the rest.
    """
    encoded = centred(embed(paper_texts(first_papers)))
    inputs = embeddings[: len(encoded)]
    penalty = _RIDGE * np.eye(embeddings.shape[1], dtype=np.float32)
    regression = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ encoded)
    papers = embeddings @ regression
    papers[: len(encoded)] = encoded

    topic_texts = list(map(_joined, texts.names, texts.descriptions))
    has_text = np.array([bool(text) for text in topic_texts])
    topics = centred(embed(topic_texts) * has_text[:, None])
    return prototype_view(papers, texts.with_ancestors(topics), leaves, _TEXT_WORTH)


def joint_points(embeddings: np.ndarray, encoded: np.ndarray) -> np.ndarray:
    """Unit rows, half from the learned space, and half from as many principal axes of the encoder's."""
    _, axes = np.linalg.eigh(encoded.T @ encoded)
    reduced = l2_normalise(encoded @ axes[:, -embeddings.shape[1] :])
    return l2_normalise(np.hstack([embeddings, reduced]))


def concept_view(concepts: Concepts, sample: Papers, texts: TopicTexts, leaves: Classes) -> View:
    """Cosines between a paper's concepts and a leaf's seeds, in the embeddings that `hiercon` compares by."""
    embeddings = concepts.embeddings(concepts.vectors.shape[1])
    parts = []
    for batch in sample.batches(_BATCH_PAPERS):
        counts = concepts.matcher.match(batch).counts(len(batch), len(concepts))
        parts.append(l1_normalise(counts @ sparse.diags_array(concepts.idf)) @ embeddings)
    papers = np.vstack(parts).astype(np.float32)
    topics = centred(match_topics(texts.taxonomy, concepts) @ embeddings, papers)
    return prototype_view(centred(papers), texts.with_ancestors(topics), leaves, _TEXT_WORTH)


def _as_papers(texts: list[str]) -> Papers:
    return Papers.of(pa.table({"abstract": texts}))


def _joined(*texts: str) -> str:
    return ". ".join(filter(None, texts))
