"""What the rankers learn from: the candidates of papers that the sources have not seen."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import row_numbers, values_at, with_values
from hmltc.models.wide.ranker import RankerExamples
from hmltc.models.wide.retriever import Retriever, Shortlist
from hmltc.models.wide.scorer import BATCH_PAPERS

_SHORTLIST_PAPERS = 4096
_SHORTLIST_HIDDEN = (16, 8)
_SHORTLIST_SIZE = 40  # and two more for each label that a paper has on average
_LONGEST_SHORTLIST = 100


def label_matrix(papers: Papers, taxonomy: Taxonomy) -> sparse.csr_array:
    marks = taxonomy.matrix(papers.labels)
    return with_values(marks, np.ones(marks.nnz))


def with_sparse_copies(papers: Papers, fields: Sequence[str]) -> tuple[Papers, np.ndarray]:
    """The papers, mixed with copies that lack some metadata or the abstract; and the row that each is from.

    A model meets such records, whether or not it was trained on any.
    """
    rows = np.arange(len(papers))
    copies = [(rows, (*TEXT_COLUMNS, *fields))]
    copies.append((rows[papers.has("title") & papers.has("abstract")][::8], ("title",)))
    if fields:
        copies.append((rows[::2], TEXT_COLUMNS))
    if len(fields) > 1:
        for number, lacking in enumerate(fields):
            others = (field for field in fields if field != lacking)
            copies.append((rows[2 * number + 1 :: 20], (*TEXT_COLUMNS, *others)))
    mixed = Papers.concat(
        Papers.of(papers.take(own).table.select(["id", "labels", *kept])) for own, kept in copies
    )
    origins = np.concatenate([own for own, _ in copies])
    order = np.argsort(origins, kind="stable")
    return mixed.take(order), origins[order]


def ranker_examples(
    retriever: Retriever, papers: Papers, labels: sparse.csr_array, sentences: np.ndarray | None = None
) -> RankerExamples:
    parts = []
    for first, batch, vectors in _batches(papers, sentences):
        parts.append(_examples(*retriever.retrieve(batch, vectors), labels[first : first + len(batch)]))
    return RankerExamples.concat(parts)


def train_shortlist(
    retriever: Retriever,
    papers: Papers,
    labels: sparse.csr_array,
    sentences: np.ndarray | None,
    seed: int,
    device: str,
) -> Shortlist:
    from hmltc.models.wide.ranker_training import train_ranker  # Only training needs torch.

    parts = []
    for first, batch, vectors in _batches(Papers(papers.table.slice(0, _SHORTLIST_PAPERS)), sentences):
        proposed = retriever.propose(batch, vectors)
        parts.append(
            _examples(proposed.pairs, retriever.quick_features(proposed), labels[first : first + len(batch)])
        )
    ranker = train_ranker(RankerExamples.concat(parts), seed, device, _SHORTLIST_HIDDEN, epochs=3)
    size = min(_SHORTLIST_SIZE + 2 * labels.nnz // len(papers), _LONGEST_SHORTLIST)
    return Shortlist(ranker, np.array([size]))


def _examples(pairs: sparse.csr_array, features: np.ndarray, labels: sparse.csr_array) -> RankerExamples:
    is_label = values_at(labels, row_numbers(pairs), pairs.indices) > 0
    return RankerExamples(np.ascontiguousarray(features), is_label, np.diff(pairs.indptr))


def _batches(papers: Papers, sentences: np.ndarray | None) -> Iterator[tuple[int, Papers, np.ndarray | None]]:
    for number, batch in enumerate(papers.batches(BATCH_PAPERS)):
        first = number * BATCH_PAPERS
        yield first, batch, None if sentences is None else sentences[first : first + len(batch)]
