"""The papers of recipes made for few labels, which cannot spare any for a dev split."""

from hmltc.corpus import Corpus, Selection


def open_examples(corpus: Corpus) -> Selection:
    return corpus.labelled(*corpus.open_splits)


def given_dev(corpus: Corpus) -> Selection:
    """The dev papers that the user set aside, if any."""
    return corpus.labelled() if "dev" in corpus.open_splits else corpus.labelled("dev")
