"""The source that reads a pretrained encoder's vectors."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from support.contract import check_contract
from support.miniature import write_bert

import hmltc
from hmltc.core.errors import UsageError
from hmltc.models.catalogue import make_recipe
from hmltc.models.wide.sources import pretrained
from hmltc.models.wide.sources.base import Candidates, PretrainedVectors


@pytest.mark.parametrize("papers", [0, 70])
def test_it_finds_a_topic_by_its_name_and_another_by_a_neighbour(papers):
    rng = np.random.default_rng(0)
    vectors = PretrainedVectors(*(rng.normal(size=(rows, 64)).astype(np.float16) for rows in (papers, 300)))
    labels = sparse.eye_array(papers, 300, dtype=np.float32, format="csr")
    shard = SimpleNamespace(labels=labels)
    data = SimpleNamespace(sentences=vectors, topics=300, shards=[shard], read=lambda own: own)
    source = pretrained.PretrainedSpace.fit(data)
    queries = np.vstack([vectors.names[[250]], vectors.papers[66:67]]).astype(np.float32)
    top = sparse.csr_array((len(queries), 300), dtype=np.float32)
    found = source.search(SimpleNamespace(sentences=queries), [])
    candidates = Candidates(found.proposals.sorted_indices(), top)
    features = dict(zip(source.features, found.describe(candidates), strict=True))
    assert np.isfinite(list(features.values())).all()

    by_name = features["name_cosine"].argmax()
    assert (candidates.paper[by_name], candidates.topic[by_name]) == (0, 250)
    assert features["name_gap"][by_name] == pytest.approx(0, abs=1e-5)
    if papers:
        by_vote = features["vote_share"].argmax()
        assert (candidates.paper[by_vote], candidates.topic[by_vote]) == (1, 66)


def test_the_setting_adds_the_source(corpus, sample_rows, tmp_path):
    settings = {
        "pretrained": write_bert(tmp_path / "bert"),
        "encoding": {"precision": "float32"},
        "sources": ["neighbours", "embedding", "names"],
        "width": 32,
        "epochs": 10,
    }
    result = hmltc.train(corpus, out=tmp_path / "model", recipe="wide", settings=settings, local=True)
    classifier, _, _ = check_contract(tmp_path / "model", sample_rows)
    assert "pretrained" in classifier.scorer.retriever.sources
    # Had a fold's papers been their own neighbours, the ranker would go by this random encoder alone.
    assert result["dev"]["ndcg_at_5"] > 0.8


def test_the_source_needs_an_encoder():
    with pytest.raises(UsageError, match="name one in the setting `pretrained`"):
        make_recipe("wide", {"sources": "names,pretrained"})
