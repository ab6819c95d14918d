import pyarrow as pa
import pytest
from support.corpora import write_corpus

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic


@pytest.fixture
def flat_corpus(tmp_path):
    """Makes a corpus whose labelled papers are spread evenly over the first `used` topics."""

    def make(*, topics, labelled, used=None, unlabelled=0):
        taxonomy = Taxonomy(Topic(f"t{number}", f"Topic {number}") for number in range(topics))
        labels = [[f"t{number % (used or topics)}"] for number in range(labelled)] + [[]] * unlabelled
        columns = {
            "abstract": ["graphs " * 150] * len(labels),
            "labels": pa.array(labels, pa.list_(pa.string())),
        }
        return write_corpus(tmp_path / "corpus", taxonomy, train=Papers.of(pa.table(columns)))

    return make
