"""The weak recipe on the sample, with its labels hidden."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from support.corpora import write_corpus

import hmltc
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.models import hugging_face
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.distillation import DistillationSet
from hmltc.models.plan import LocalRunner
from hmltc.models.self_training.classes import Classes
from hmltc.models.self_training.texts import TopicTexts
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.weak.views import concept_view, joint_points

TREE = Taxonomy([Topic("a", "A"), Topic("b", "B"), Topic("a1", "A1", ("a",)), Topic("a2", "A2", ("a",))])


@pytest.fixture(scope="module")
def papers(sample_rows):
    return Papers.from_dicts(sample_rows)


@pytest.fixture(scope="module")
def unlabelled(papers):
    return papers.replace(labels=pa.array([[]] * len(papers), papers.labels.type))


@pytest.fixture(scope="module")
def taxonomy(sample):
    return Taxonomy.load(sample / "taxonomy.tsv")


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory, sample_rows):
    """A BERT with random weights, which still gives texts with the same words similar vectors."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = sorted({word for row in sample_rows for word in row.get("abstract", "").lower().split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    return str(folder)


def fit(folder, taxonomy, train, settings=(), **splits):
    corpus = write_corpus(folder / "corpus", taxonomy, train=train, **splits)
    work = Location.of(folder)
    job = Training(corpus, LocalRunner(work / "fits"), work, concepts=None)
    return make_recipe("weak", {"hiercon_weight": 0, "student": {"epochs": 12}} | dict(settings)).fit(job)


def best_leaves(fitted, taxonomy, papers):
    return np.array(taxonomy.ids)[(fitted.scorer.score(papers) * taxonomy.is_leaf).argmax(axis=1)]


def having(papers, label):
    return np.array([label in labels for labels in papers.labels.to_pylist()])


def accuracy(fitted, taxonomy, papers):
    pairs = zip(best_leaves(fitted, taxonomy, papers), papers.labels.to_pylist(), strict=True)
    return np.mean([best in labels for best, labels in pairs if labels])


def changed(taxonomy, changes, *added):
    return Taxonomy([*(replace(topic, **changes.get(topic.id, {})) for topic in taxonomy), *added])


def test_names_alone_classify_the_sample_with_sensible_scores(tmp_path, taxonomy, papers, unlabelled):
    fitted = fit(tmp_path, taxonomy, unlabelled, {"student": {}})
    best = fitted.scorer.score(papers)[:, taxonomy.is_leaf].max(axis=1)
    assert accuracy(fitted, taxonomy, papers) > 0.85
    assert np.mean(best >= 0.35) > 0.9
    assert (best >= fitted.thresholds[taxonomy.is_leaf].max()).all()
    assert np.mean(best > 0.99) < 0.5
    assert (fitted.scorer.kind, len(fitted.train), len(fitted.dev)) == ("fast", 0, 0)
    assert fitted.trained.all()


def test_the_whole_flow_with_concepts_and_no_labels(
    spark, tmp_path, sample, sample_rows, papers, write_jsonl
):
    bare = write_jsonl(tmp_path / "papers.jsonl", [row | {"labels": []} for row in sample_rows])
    hmltc.prepare(bare, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "corpus")
    settings = {"hiercon_weight": 0.2}
    summary = hmltc.train(
        tmp_path / "corpus", out=tmp_path / "m", recipe="weak", settings=settings, local=True
    )
    rankings = hmltc.load(tmp_path / "m").predict(papers)["ranking"].to_pylist()
    assert not summary["calibrated"]
    assert (
        np.mean([r[0] in labels for r, labels in zip(rankings, papers.labels.to_pylist(), strict=True)]) > 0.8
    )


def test_a_topic_is_known_by_examples_or_other_names_or_not_at_all(tmp_path, taxonomy, papers, caplog):
    nameless = {"name": "Qqqq", "description": ""}
    changes = {"bio.neuro": nameless, "math.graphs": nameless | {"other_names": ("Graphs", "Vertices")}}
    taxonomy = changed(taxonomy, changes, Topic("bio.none", "Zzzz", ("bio",)))
    chosen = np.flatnonzero(having(papers, "bio.neuro"))[:3]
    labels = [["bio.neuro"] if row in chosen else [] for row in range(len(papers))]
    with caplog.at_level(logging.WARNING, "hmltc.models.weak"):
        fitted = fit(tmp_path, taxonomy, papers.replace(labels=pa.array(labels)))
    best = best_leaves(fitted, taxonomy, papers)
    assert all(np.mean(best[having(papers, id_)] == id_) > 0.7 for id_ in changes)
    assert [id_ for id_, known in zip(taxonomy.ids, fitted.trained, strict=True) if not known] == ["bio.none"]
    assert "'bio.none'" in caplog.text


@pytest.mark.parametrize("name", ["General", "Models"])
def test_generic_and_repeated_names_are_told_apart_by_their_parents(
    name, tmp_path, taxonomy, papers, unlabelled
):
    parents = ("physics.astro", "cs.crypto", "bio.ecology")
    taxonomy = changed(taxonomy, {}, *(Topic(f"{id_}.x", name, (id_,)) for id_ in parents))
    best = best_leaves(fit(tmp_path, taxonomy, unlabelled), taxonomy, papers)
    assert all(np.mean(best[having(papers, id_)] == f"{id_}.x") > 0.6 for id_ in parents)


def test_papers_that_were_set_aside_are_not_taught(tmp_path, taxonomy, papers, unlabelled):
    train = Papers(unlabelled.table[::2])
    dev = Papers(papers.table[1::4])
    test = Papers(papers.table[3::4])
    fitted = fit(tmp_path, taxonomy, train, dev=dev, test=test)
    assert fitted.details["taught_papers"] == len(train)
    assert fitted.dev.splits == ("dev",)


def test_the_sample_is_bounded_but_no_example_is_lost(tmp_path, taxonomy, papers, unlabelled):
    examples = papers.take(np.flatnonzero(list(map(bool, papers.labels.to_pylist())))[:70])
    fitted = fit(tmp_path, taxonomy, Papers.concat([unlabelled, examples]), {"papers": 30})
    assert fitted.details["taught_papers"] == 70 + 30


def test_one_paper_and_one_topic(tmp_path):
    paper = Papers.from_dicts([{"id": "1", "title": "Graphs"}])
    fitted = fit(tmp_path, Taxonomy([Topic("g", "Graphs")]), paper)
    assert fitted.scorer.score(paper)[0, 0] > 2 * fitted.thresholds[0]


@pytest.mark.parametrize(
    ("titles", "message"),
    [([], "no training papers"), (["the of"], "with words"), (["stars", "moons"], "No topic has an example")],
)
def test_nothing_to_learn_from(titles, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fit(tmp_path, TREE, Papers.from_dicts({"id": title, "title": title} for title in titles))


def test_soft_labels_are_sparse_closed_and_computed_once(tmp_path, papers):
    scores = np.float32([[0.1, 0.005, 0.7, 0.2], [0, 0, 0, 0], [0.5, 1, 0, 0]])
    soft_labels = [(batch, scores) for batch in Papers(papers.table[:9]).batches(3)]
    folder = Location.of(tmp_path / "key")
    taught = DistillationSet.write(folder, soft_labels, TREE, part_papers=4)
    batches, targets = zip(*taught.examples(5), strict=True)
    assert ([len(batch) for batch in batches], len(taught), taught.fingerprint) == ([5, 4], 9, "key")
    assert Papers.concat(batches).table == papers.table[:9]
    expected = np.float32([[0.7, 0, 0.7, 0.2], [0, 0, 0, 0], [0.5, 1, 0, 0]] * 3)
    np.testing.assert_array_equal(sparse.vstack(targets).toarray(), expected)
    assert DistillationSet.write(folder, (pytest.fail("asked again") for _ in soft_labels), TREE) == taught


def test_an_encoder_reads_a_bounded_sample(tiny_encoder, tmp_path, taxonomy, papers, unlabelled, monkeypatch):
    read = []
    embed = SentenceVectors.for_training

    def counting(self, texts, job):
        read.append(len(texts))
        return embed(self, texts, job)

    monkeypatch.setattr(SentenceVectors, "for_training", counting)
    fitted = fit(tmp_path, taxonomy, unlabelled, {"pretrained": tiny_encoder, "pretrained_papers": 150})
    assert read == [150, len(taxonomy)]
    assert accuracy(fitted, taxonomy, papers) > 0.7


def test_an_encoder_that_cannot_be_used(tmp_path, taxonomy, unlabelled, monkeypatch):
    with pytest.raises(InputError, match="cannot be loaded"):
        fit(tmp_path, taxonomy, unlabelled, {"pretrained": str(tmp_path)})
    monkeypatch.setattr(hugging_face, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"hmltc\[transformers\]"):
        make_recipe("weak", {"pretrained": "any"}).inputs(None)


def test_joint_points_give_both_spaces_an_equal_say():
    learned = np.float32([[1, 0], [1, 0], [0, 1]])
    encoded = np.float32([[3, 0, 0], [0, 0, 1], [3, 0, 0]])
    points = joint_points(learned, encoded)
    np.testing.assert_allclose(points @ points.T, [[1, 0.5, 0.5], [0.5, 1, 0], [0.5, 0, 1]], atol=1e-6)


def test_the_concept_view_pairs_papers_with_the_topics_that_name_their_concepts():
    table = pa.table({"name": ["star", "planet", "graph", "vertex"], "words": [1] * 4, "idf": [2.0] * 4})
    concepts = Concepts(table.append_column("papers", [[5] * 4]), np.eye(2, dtype=np.float32)[[0, 0, 1, 1]])
    topics = Taxonomy([Topic("a", "Stars"), Topic("b", "Graphs")])
    sample = Papers.from_dicts({"title": title} for title in ("a vertex", "a planet", "nothing"))
    view = concept_view(concepts, sample, TopicTexts.of(topics), Classes.leaves(topics, sample))
    assert np.sign(view.similarity(slice(None))).tolist() == [[-1, 1], [1, -1], [0, 0]]
