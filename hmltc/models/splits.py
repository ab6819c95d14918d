"""The examples of recipes made for few labels, which cannot spare any for a dev split."""

import numpy as np
from scipy import sparse

from hmltc.data.corpus import Corpus, Selection
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.decisions import most_specific


def open_examples(corpus: Corpus) -> Selection:
    """The labelled papers that the user did not set aside as dev or test papers."""
    return corpus.labelled(*corpus.open_splits)


def given_dev(corpus: Corpus) -> Selection:
    """The dev papers that the user set aside, if any."""
    if "dev" in corpus.open_splits:
        return corpus.labelled()  # of no split, and so empty
    return corpus.labelled("dev")


def deepest_labels(papers: Papers, taxonomy: Taxonomy) -> sparse.csr_array:
    """Papers × topics, without the labels that another label of the paper implies."""
    return most_specific(taxonomy.matrix(papers.labels), taxonomy).astype(np.float32)
