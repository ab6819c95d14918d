"""The `encoder` recipe, with a random miniature for its encoder. The contract test has a real one."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from support.corpora import write_corpus
from support.miniature import write_bert

import hmltc
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.encoder.encoder_recipe import DEFAULT_BLEND, choose_blend
from hmltc.models.encoder.neighbours import StoredPapers
from hmltc.models.plan import LocalRunner
from hmltc.models.sentences import vectors as vectors_module

SMALL_FAST = {"width": 8, "epochs": 8}


@pytest.fixture(scope="module")
def trained(corpus, tmp_path_factory):
    """A model whose pretrained encoder is gone, as on an executor."""
    folder = tmp_path_factory.mktemp("encoder")
    settings = {"pretrained": write_bert(folder / "bert"), "width": 16, "epochs": 3, "fast": SMALL_FAST}
    hmltc.train(corpus, out=folder / "model", recipe="encoder", settings=settings, local=True)
    shutil.rmtree(folder / "bert")
    return folder / "model"


def test_votes_are_a_softmax_of_both_cosines():
    stored = StoredPapers(
        ids=pa.array(["a", "b"]),
        vectors=np.array([[1, 0], [-1, 0]], np.float16),
        terms=sparse.csr_array(np.array([[1, 0], [0, 1]], np.float32)),
        targets=sparse.csr_array(np.array([[1, 0, 1], [0, 0, 1]], np.float32)),
    )
    nearest = stored.nearest(np.array([[0.6, 0.8]], np.float32), sparse.csr_array([[0, 0.5]]))
    share = np.exp(2 * 0.6) / (np.exp(2 * 0.6) + np.exp(2 * (-0.6 + 0.5)))
    expected = 0.98 * np.array([share, 0, 1]) + 0.02 * np.array([1.1, 0.1, 2.1]) / 2.2
    np.testing.assert_allclose(stored.probabilities(nearest, sharpness=2), [expected], rtol=1e-5)


def test_dev_papers_take_weight_from_a_head_that_knows_nothing(trained, corpus):
    scorer = hmltc.load(trained).scorer
    misleading = replace(scorer.head, output=np.random.default_rng(0).normal(0, 30, scorer.head.output.shape))
    blend = choose_blend(replace(scorer, head=misleading), Corpus.open(corpus).labelled("dev"))
    assert blend.head < DEFAULT_BLEND.head and blend.fast > DEFAULT_BLEND.fast
    assert sum(scorer.blend.weights) == pytest.approx(1, abs=0.002)
    assert choose_blend(scorer, Corpus.open(corpus).labelled()) == DEFAULT_BLEND


def test_a_training_paper_is_its_own_first_reason(trained, corpus):
    classifier = hmltc.load(trained)
    papers = Corpus.open(corpus).labelled("train").head(3)
    for paper, reasons in zip(papers, classifier.reasons(papers, papers.labels.to_pylist()), strict=True):
        assert {reason["neighbours"][0] for reason in reasons.values()} == {paper["id"]}


def test_a_paper_with_no_known_word_is_scored_by_the_encoder_alone(trained):
    scorer = hmltc.load(trained).scorer
    papers = Papers.from_dicts([{"title": "zzzz qqqq"}])
    assert not scorer.fast.score(papers).any()
    np.testing.assert_array_equal(scorer.score(papers)[0] > 0, scorer.fast.trained)


def test_a_students_teacher_has_its_vectors_computed_by_workers(trained, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HMLTC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(vectors_module, "SHARD_TEXTS", 100)
    settings = {"teacher": str(trained), **SMALL_FAST}
    result = hmltc.train(corpus, out=tmp_path / "student", recipe="student", settings=settings, local=True)
    assert result["counts"]["fits"] == 2 + 2  # two shards of papers, and the student's own
    assert result["dev"]["micro_f1"] > 0.6


def test_a_corpus_with_no_labels_is_sent_to_weak(sample, tmp_path):
    papers = Papers.from_dicts([{"id": "1", "title": "Tides"}])
    unlabelled = write_corpus(tmp_path, Taxonomy.load(sample / "taxonomy.tsv"), train=papers)
    work = Location.of(tmp_path)
    with pytest.raises(InputError, match=r"no labelled training papers.*--recipe weak"):
        make_recipe("encoder", {}).fit(Training(unlabelled, LocalRunner(work), work, None))
