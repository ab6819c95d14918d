import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score
from support.examples import Given, learn_fast, training_job

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy.tree import Taxonomy, Topic
from hmltc.data.text.keys import word_keys
from hmltc.features.quantised import QuantisedTable
from hmltc.features.vocabulary import Vocabulary
from hmltc.models.adagrad import AdagradTable
from hmltc.models.term_model import shards as shards_module
from hmltc.models.term_model.blend import average_precision, best_network_share
from hmltc.models.term_model.learn import NetworkHead, TwoLayerHead
from hmltc.models.term_model.neighbours import KnnClassifier
from hmltc.models.term_model.parts import network_class
from hmltc.models.term_model.scorer import FastScorer
from hmltc.models.term_model.shards import HeldVectors, VectorShards

WORDS = {
    "graphs": "vertex edge colouring planar clique matching",
    "stars": "звезда галактика светимость спектр орбита телескоп",
    "cells": "कोशिका प्रोटीन जीन झिल्ली ऊतक केंद्रक",
}
FILLER = [f"filler{number}" for number in range(30)]
TAXONOMY = Taxonomy([Topic("all", "All"), *(Topic(id_, id_, ("all",)) for id_ in (*WORDS, "none", "one"))])
LEAVES = [TAXONOMY.column[id_] for id_ in WORDS]


def labelled(rows):
    return Given.of(rows, TAXONOMY)


def drawn(count, seed=0, keywords=False):
    rng = np.random.default_rng(seed)
    for topic in list(WORDS) * (count // 3):
        words = rng.permutation([*rng.choice(WORDS[topic].split(), 3), *rng.choice(FILLER, 9)])
        yield {"abstract": " ".join(words), "labels": [topic], "keywords": [f"key{topic}"] * keywords}


def texts(*abstracts):
    return Papers.from_dicts({"abstract": abstract} for abstract in abstracts)


def fit(path, train, dev=None, **settings):
    return learn_fast(path, TAXONOMY, train, dev or labelled([]), **settings)[0]


def accuracy(scorer, given):
    return np.mean(scorer.score(given.papers)[:, LEAVES].argmax(1) == given.targets[:, LEAVES].argmax(1))


@pytest.fixture(scope="module")
def train():
    return labelled([*drawn(60), {"title": "solitary", "labels": ["one"]}])


@pytest.fixture(scope="module")
def scorer(train, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("fast"), train)


def test_word_keys_are_those_of_the_stored_format():
    def key(word):
        total = 0
        for position, byte in enumerate(word.encode()):
            value = position * 256 + byte
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                value = (value ^ value >> shift) * factor % 2**64
            total += value ^ value >> 31
        return total % 2**64 | 1

    words = ["from", "form", "граф", "x" * 300]
    assert word_keys(pa.array(["skipped", *words])[1:]).tolist() == [key(word) for word in words]


def test_vectors_match_scikit_learn():
    abstracts = [row["abstract"] for row in drawn(30) if row["labels"] != ["cells"]]
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, norm=None)
    expected = peer.fit_transform(abstracts).toarray()
    expected *= [0.6 if " " in term else 1 for term in peer.get_feature_names_out()]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = Vocabulary.learn(texts(*abstracts).batches(7), 10_000).vectors(texts(*abstracts)).toarray()
    assert found.shape == expected.shape
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


def test_pairs_skip_stop_words_but_stay_within_a_field():
    paper = {"title": "Theory of graphs", "abstract": "spin", "keywords": ["lattice", "glass"]}
    vocabulary = Vocabulary.learn([Papers.from_dicts([paper, paper])], 100)
    assert len(vocabulary) == 6
    assert np.diff(vocabulary.vectors(texts("theory graph", "graph theory", "the")).indptr).tolist() == [
        3,
        2,
        0,
    ]
    twice = 1 + np.log(2)
    expected = np.array([1, 0.6 * twice, twice, twice, twice, twice])
    found = np.sort(vocabulary.vectors(Papers.from_dicts([paper])).data)
    assert found == pytest.approx(expected / np.linalg.norm(expected))


def test_a_batch_too_large_for_narrow_integers():
    vocabulary = Vocabulary.learn([texts(*(f"w{number}" for number in range(1000)))], 1000)
    padding = np.random.default_rng(0).integers(0, 2**64, 2**19, dtype=np.uint64)
    wide = Vocabulary(np.append(vocabulary.keys, padding), np.ones(len(padding) + 1000, np.float32))
    papers = texts(*(f"w{number % 1000} unknown" for number in range(4200)))
    assert wide.vectors(papers).indices.tolist() == vocabulary.vectors(papers).indices.tolist()


def test_counting_in_bounded_memory_keeps_the_common_terms():
    papers = texts(*(f"common rare{number} other{number % 2}" for number in range(400)))
    exact, bounded = (Vocabulary.learn(papers.batches(10), 3, held) for held in (10_000, 50))
    assert bounded.keys.tolist() == exact.keys.tolist()
    assert exact.keys[0] == word_keys(pa.array(["common"]))[0]
    assert bounded.weights == pytest.approx(1 + np.log(401 / np.array([401, 201, 201])))


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_finding_keys(size):
    keys = np.random.default_rng(0).integers(0, 2**64, 2 * size, dtype=np.uint64)
    asked = np.append(keys, np.array([0, 2**64 - 1], np.uint64))
    assert Vocabulary(keys[:size], np.ones(size, np.float32)).find(asked).tolist() == [
        *range(size),
        *[-1] * (size + 2),
    ]


def test_a_table_gives_the_product_with_its_weights():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(1500, 1000)).astype(np.float32)
    weights[3] = 0
    table = QuantisedTable.quantise(weights)
    restored = table.rows * table.scales[:, None]
    assert (abs(restored - weights) <= abs(weights).max(axis=1, keepdims=True) / 253).all()
    vectors = sparse.random_array((40, 1600), density=0.01, format="csr", dtype=np.float32, random_state=rng)
    np.testing.assert_allclose(
        table.weighted_sums(vectors), vectors.toarray()[:, :1500] @ restored, atol=1e-4
    )


def random_network(second_layer, rng):
    """A head with random weights, and the network that serves them."""
    bias = torch.zeros(3)
    head = TwoLayerHead(bias, 8, second_layer, 0, rng) if second_layer else NetworkHead(bias, 8, 0, rng)
    for parameter in head.requires_grad_(False).parameters():
        parameter.copy_(torch.from_numpy(rng.normal(size=parameter.shape)))
    table = QuantisedTable.quantise(rng.normal(size=(20, 8)).astype(np.float32))
    arrays = vars(table) | {name: value.numpy() for name, value in head.state_dict().items()}
    return head, network_class(arrays)(**arrays)


@pytest.mark.parametrize("second_layer", [0, 19])
def test_the_served_network_is_the_trained_one(second_layer):
    rng = np.random.default_rng(0)
    head, network = random_network(second_layer, rng)
    vectors = sparse.random_array((5, 20), density=0.3, format="csr", dtype=np.float32, random_state=rng)
    expected = head(torch.from_numpy(network.weighted_sums(vectors))).numpy()
    np.testing.assert_allclose(network.logits(vectors), expected, atol=1e-4)


@pytest.mark.parametrize("second_layer", [0, 19])
def test_the_weights_of_the_terms_add_up_to_the_logits_of_a_network_without_biases(second_layer):
    rng = np.random.default_rng(1)
    _, network = random_network(second_layer, rng)
    for name in ("shift", "bias", "second_bias"):
        if hasattr(network, name):
            getattr(network, name)[:] = 0
    vector = sparse.random_array((1, 20), density=0.4, format="csr", dtype=np.float32, random_state=rng)
    topics = np.array([2, 0])
    weights = network.term_weights(vector.indices, vector.data, topics)
    np.testing.assert_allclose(weights.sum(axis=0), network.logits(vector)[0, topics], atol=1e-3)


def test_a_second_layer_learns_and_is_saved(train, tmp_path):
    scorer = fit(tmp_path, train, second_layer=12, network_share=1)
    assert scorer.network.second_input.shape == (128, 12)
    assert accuracy(scorer, labelled(drawn(90, seed=1))) > 0.95
    (folder := tmp_path / "saved").mkdir()
    scorer.save(Location.of(folder))
    assert np.array_equal(
        FastScorer.load(Location.of(folder)).score(train.papers), scorer.score(train.papers)
    )


def test_the_sparse_update_is_row_wise_adagrad():
    rng = np.random.default_rng(0)
    vectors = sparse.random_array((6, 30), density=0.1, format="csr", dtype=np.float32, random_state=rng)
    by_sums = rng.normal(size=(6, 4)).astype(np.float32)
    table = AdagradTable(torch.zeros(30, 4), torch.full((30,), 0.1))
    table.update(vectors, torch.from_numpy(by_sums), 0.5)
    gradient = vectors.toarray().T @ by_sums
    expected = -0.5 * gradient / np.sqrt(0.1 + np.mean(gradient**2, axis=1, keepdims=True))
    np.testing.assert_allclose(table.weights, expected, atol=1e-6)


def test_each_view_of_a_paper_comes_with_its_own_targets(tmp_path, monkeypatch):
    monkeypatch.setattr(shards_module, "SHARD_PAPERS", 4)
    papers = Papers.from_dicts({"title": f"t{n}", "keywords": [f"k{n}"] * (n % 2)} for n in range(22))
    job = training_job(tmp_path, Taxonomy(Topic(f"t{n}", f"t{n}") for n in range(22)))
    shards, vocabulary = VectorShards.write(job, job.work, Given(papers, np.eye(22)), 100)
    titles = vocabulary.vectors(texts(*papers.titles.to_pylist())).indices
    wanted = np.tile(np.arange(22), 2)
    vectors, targets = HeldVectors.read(shards.shards, shards.terms).batch(
        0, wanted, np.random.default_rng(0)
    )
    assert len(shards.shards) == 6
    np.testing.assert_array_equal(targets.argmax(axis=1), wanted)
    assert vectors[np.arange(44), titles[wanted]].all()
    assert set(np.diff(vectors.indptr)[1::2]) == {1, 2}


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_each_part_learns_three_scripts_from_sixty_papers(scorer, share):
    assert accuracy(replace(scorer, network_share=share), labelled(drawn(90, seed=1))) > 0.95


def test_topics_with_no_paper_or_one(scorer):
    scores = scorer.score(texts("solitary", "vertex"))
    assert scores.dtype == np.float32
    assert ((scores >= 0) & (scores <= 1)).all()
    assert not scores[:, TAXONOMY.column["none"]].any()
    assert scores[0, TAXONOMY.column["one"]] > 0.5 > scores[1, TAXONOMY.column["one"]]


def test_a_paper_with_no_known_term_scores_nothing(scorer):
    assert not scorer.score(texts("", "of the", "unheard")).any()
    assert scorer.score(texts()).shape == (0, len(TAXONOMY))


def test_scores_do_not_depend_on_the_batch(scorer):
    papers = Papers.concat([labelled(drawn(9, seed=2, keywords=True)).papers, texts("", "“edge”")])
    alone = np.vstack([scorer.score(paper) for paper in papers.batches(1)])
    np.testing.assert_allclose(scorer.score(papers), alone, atol=1e-5)


def test_keywords_are_used_when_present_and_not_missed_when_absent(tmp_path):
    scorer = fit(tmp_path, labelled(drawn(60, keywords=True)))
    assert accuracy(scorer, labelled(drawn(90, seed=1))) > 0.95
    only_keywords = [row | {"abstract": "filler1 filler2"} for row in drawn(3, keywords=True)]
    assert accuracy(scorer, labelled(only_keywords)) == 1


def test_soft_targets_are_learned_as_probabilities(tmp_path):
    given = labelled(drawn(300))
    new = labelled(drawn(90, seed=1))
    scores = fit(tmp_path, Given(given.papers, given.targets * 0.6), epochs=15).score(new.papers)
    assert scores[new.targets > 0].mean() == pytest.approx(0.6, abs=0.06)


def test_the_seed_alone_decides_the_result(scorer, train, tmp_path):
    assert np.array_equal(fit(tmp_path, train).score(train.papers), scorer.score(train.papers))
    assert not np.array_equal(fit(tmp_path, train, seed=1).score(train.papers), scorer.score(train.papers))


def test_the_linear_part_keeps_to_its_budget_and_says_so(train, tmp_path, caplog):
    fit(tmp_path, train)
    assert "linear part" not in caplog.text
    scorer = fit(tmp_path, train, linear_weights=60 * len(TAXONOMY))
    assert f"room for only 60 of the {len(scorer.vocabulary)} terms" in caplog.text
    assert len(scorer.linear.rows) == 60 < len(scorer.network.rows)
    assert accuracy(replace(scorer, network_share=0), train) > 0.95


@pytest.mark.parametrize("rows", [[], [{"title": "of the", "labels": ["one"]}]])
def test_nothing_to_learn_from(tmp_path, rows):
    with pytest.raises(InputError, match="no labelled training papers with words"):
        fit(tmp_path, labelled(rows))


def test_average_precision_matches_scikit_learn():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(30, 4)).round(1)
    truth = rng.random((30, 4)) < 0.3
    expected = average_precision_score(truth.ravel(), logits.ravel())
    assert average_precision(logits, truth) == pytest.approx(expected)


def test_dev_papers_turn_the_blend_from_a_bad_part(scorer):
    misleading = replace(scorer.network, output=-20 * scorer.network.output)
    spoiled = replace(scorer, network=misleading, network_share=0.5)
    assert best_network_share(spoiled, labelled(drawn(1800, seed=1))) == pytest.approx(0.05)
    assert best_network_share(spoiled, labelled([])) == 0.5


def test_a_saved_model_is_served_without_torch(scorer, tmp_path):
    scorer.save(Location.of(tmp_path))
    program = """
import sys
import hmltc.models.fast.fast_recipe
from hmltc.models.term_model.scorer import FastScorer, Location, Papers
scorer = FastScorer.load(Location.of(sys.argv[1]))
print("torch" in sys.modules, *scorer.score(Papers.from_dicts([{"abstract": "planar edge"}]))[0])
"""
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path], capture_output=True, text=True, check=True
    )
    has_torch, *scores = done.stdout.split()
    assert has_torch == "False"
    assert np.float32(scores) == pytest.approx(scorer.score(texts("planar edge"))[0], abs=1e-6)


def test_newer_and_damaged_files_are_refused(scorer, tmp_path):
    folder = Location.of(tmp_path)
    scorer.save(folder)
    (file,) = folder.files()
    arrays = load_arrays(file)
    save_arrays(file, arrays | {"format_version": np.array(99)})
    with pytest.raises(InputError, match="Upgrade hmltc"):
        FastScorer.load(folder)
    save_arrays(file, {name: array for name, array in arrays.items() if name != "linear.bias"})
    with pytest.raises(InputError, match=r"damaged.*linear\.bias"):
        FastScorer.load(folder)


def test_votes_worked_out_by_hand():
    postings = sparse.csr_array(np.float32([[1, 0.6, 0], [0, 0.8, 0], [0, 0, 1]]))
    targets = sparse.csr_array(np.float32([[1, 0], [1, 1], [0, 0]]))
    knn = KnnClassifier(pa.array(["a", "b", "c"]), postings, targets, sharpness=5, share=0.25)
    nearest = knn.nearest(sparse.csr_array(np.float32([[1, 0, 0], [0, 0, 0]])))
    prior = 0.02 * np.array([2.5, 1.5]) / 4
    votes = np.array([0.98 * np.array([1, 1 / (1 + np.exp(5 * 0.4))]) + prior, prior])
    expected = 0.75 * 2 + 0.25 * np.log(votes / (1 - votes))
    np.testing.assert_allclose(knn.blend_into(np.full((2, 2), 2, np.float32), nearest), expected, rtol=1e-4)


def by_habit(count, seed):
    """Each of many authors has six words from a common stock, and always gives the same topic."""
    authors = np.random.default_rng(0).integers(0, 40, (150, 6))
    rng = np.random.default_rng(seed)
    for number, author in enumerate(rng.integers(0, 150, count)):
        words = [f"w{word}" for word in rng.permutation(authors[author])]
        yield {"id": f"{author}-{number}", "abstract": " ".join(words), "labels": [list(WORDS)[author % 3]]}


def test_neighbours_vote_only_where_dev_papers_show_a_gain(tmp_path):
    habits = labelled(by_habit(400, 1))
    dev = labelled(by_habit(500, 2))
    scorer = fit(tmp_path / "a", habits, dev, epochs=3)
    without = fit(tmp_path / "a", habits, dev, epochs=3, neighbours=False)
    test = labelled(by_habit(300, 3))
    assert without.knn is None
    assert accuracy(scorer, test) > 0.85 > accuracy(without, test)
    assert fit(tmp_path / "b", labelled(drawn(90)), labelled(drawn(510, seed=1))).knn is None

    scorer.save(Location.of(tmp_path / "saved"))
    loaded = FastScorer.load(Location.of(tmp_path / "saved"))
    assert np.array_equal(loaded.score(test.papers), scorer.score(test.papers))
    [[reason]] = loaded.reasons(habits.papers.take(np.array([0])), [np.flatnonzero(habits.targets[0])[-1:]])
    assert reason["neighbours"][0] == habits.papers.ids[0].as_py()
