import pyarrow as pa
import pytest
from support.corpora import write_corpus

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models import preprocessing

SCHEMA = pa.schema([("title", pa.string()), ("abstract", pa.string()), ("count", pa.int32())])


@pytest.mark.parametrize("pending_rows", [1, 1000])
def test_sums_by_key_are_whole_before_the_small_ones_go(tmp_path, pending_rows):
    papers = Papers.from_dicts(
        {"title": key[0], "abstract": key[1]} for key in ["ax", "bx", "ay", "ax", "by", "bx", "ax"]
    )
    corpus = write_corpus(tmp_path, Taxonomy([Topic("t", "T")]), train=papers)

    def rows(batch):
        return pa.table([batch.titles, batch.abstracts, [5] * len(batch)], schema=SCHEMA)

    sums = preprocessing.InProcess(2, pending_rows).sum_by_key(corpus.papers("train"), rows, SCHEMA, least=10)
    assert sums.schema == SCHEMA
    assert sorted(tuple(row.values()) for row in sums.to_pylist()) == [("a", "x", 15), ("b", "x", 10)]
