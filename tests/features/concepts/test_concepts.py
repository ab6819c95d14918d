"""The plain parts of concept mining: matching, statistics, quality, embeddings and storage."""

import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hmltc.core.errors import InputError
from hmltc.data.papers import Papers
from hmltc.features.concepts import candidates, context
from hmltc.features.concepts.embeddings import ppmi_embeddings, smoothed_ppmi
from hmltc.features.concepts.matcher import Matcher
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.concepts.quality import PRIOR, learn_quality, phrase_features
from hmltc.features.concepts.statistics import STATISTICS, phrase_statistics
from hmltc.features.concepts.words import Words, name_keys
from hmltc.features.key_index import KeyIndex


def texts(*values):
    return pa.array(values, pa.string())


def abstracts(*values):
    return Papers.of(pa.table({"abstract": texts(*values)}))


def rows(found):
    return list(zip(*(column.tolist() for column in vars(found).values()), strict=True))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("support vector machine", "Support-Vector Machines"),
        ("Navier-Stokes equation", "the Navier--Stokes equations"),
        ("Navier-Stokes", "“Navier–Stokes”"),
        ("GPU", "two GPUs."),
        ("random matrix", "random matrices"),
        ("Alzheimer's disease", "Alzheimer’s disease"),
        ("нейронная сеть", "«Нейронная сеть»"),
    ],
)
def test_forms_of_a_name_are_one_concept(name, text):
    assert Matcher(texts(name)).match_texts(texts(text)).concept.tolist() == [0]


@pytest.mark.parametrize("text", ["black. Hole", "black, hole", "black—hole", "black - hole", r"\black hole"])
def test_no_match_crosses_punctuation_or_starts_in_a_tex_command(text):
    assert len(Matcher(texts("black hole")).match_texts(texts(text, "black", "hole", None))) == 0


def test_overlapping_spans_form_a_group_and_adjacent_ones_do_not():
    matcher = Matcher(texts("support vector", "vector machine", "support vector machine", "kernel"))
    papers = Papers.from_dicts(
        [
            {"title": "A kernel", "keywords": ["support", "vector machine"]},
            {"title": "Nothing"},
            {"abstract": "The kernel support vector machine"},
        ]
    )
    found = matcher.match(papers)
    assert rows(found) == [  # paper, group, concept, start, length, in_title
        (0, 0, 3, 1, 1, True),
        (0, 1, 1, 3, 2, False),
        (2, 0, 3, 1, 1, False),
        (2, 1, 2, 2, 3, False),
        (2, 1, 0, 2, 2, False),
        (2, 1, 1, 3, 2, False),
    ]
    assert found.counts(3, 4).toarray().tolist() == [[0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 1]]


@given(st.lists(st.lists(st.sampled_from(["x", "y", "é", "of", ".", ""]), max_size=9), max_size=4))
def test_matches_are_those_of_a_plain_search(lists):
    names = ["x", "x y", "y of x", "é é é", "x x x x x x"]
    lists = [[word for word in words if word] for words in lists]
    expected = {
        (paper, concept, start - words[:start].count("."))
        for paper, words in enumerate(lists)
        for concept, name in enumerate(names)
        for start in range(len(words))
        if words[start : start + len(name.split())] == name.split()
    }
    found = Matcher(texts(*names)).match(abstracts(*map(" ".join, lists)))
    assert sorted((row[0], row[2], row[3]) for row in rows(found)) == sorted(expected)


def test_candidates_are_bounded_by_stop_words_unless_they_are_keywords():
    paper = {"abstract": "Paper we propose: theory of mind, theory of mind", "keywords": ["fit for use"]}
    [packed] = candidates.count_phrases([Papers.from_dicts([paper])] * 2, parts=3)
    keys, papers = (packed[name].combine_chunks().flatten().to_pylist() for name in ("keys", "papers"))
    wanted = texts("paper", "propose", "theory", "mind", "theory of mind", "fit", "use", "fit for use")
    assert dict(zip(keys, papers, strict=True)) == dict.fromkeys(name_keys(wanted).tolist(), 2)


def test_statistics_count_each_spelling_in_its_surroundings():
    papers = abstracts("We use Markov chains (MCs) and a Markov-chain model.", "Markov chains (fast) mix")
    [statistics] = phrase_statistics(papers.batches(1), KeyIndex(name_keys(texts("markov chain"))))
    shown = statistics.select(["name", "acronym", "papers", "capitalised", "after_determiner", "closes"])
    assert {tuple(row.values()) for row in shown.to_pylist()} == {
        ("Markov chains", "MC", 1, 1, 0, 1),
        ("Markov-chain", "", 0, 1, 1, 0),
        ("Markov chains", "", 1, 0, 0, 1),
    }


def test_a_spelling_has_one_row_over_all_batches():
    papers = abstracts("A Markov chain", "The Markov--chain", "Markov chain, Markov-chain", "a Markov--chain")
    [statistics] = phrase_statistics(papers.batches(1), KeyIndex(name_keys(texts("markov chain"))))
    occurrences = dict(
        zip(statistics["name"].to_pylist(), statistics["occurrences"].to_pylist(), strict=True)
    )
    assert len(statistics) == 3
    assert occurrences == {"Markov chain": 2, "Markov--chain": 2, "Markov-chain": 1}


def test_spans_are_the_joined_runs_between_content_words():
    words = Words.of(abstracts("One theory of the mind, and so on", "a b2 c3 d4 e5 f6 g7 h8", "the"))
    is_content = words.is_content()
    expected = [
        (first, last)
        for first in range(len(words))
        for last in range(first, min(first + 6, len(words)))
        if is_content[first] and is_content[last] and words.joined()[first:last].all()
    ]
    spans = words.spans()
    assert list(zip(spans.first.tolist(), spans.last.tolist(), strict=True)) == expected
    assert len(set(spans.key.tolist())) == len(expected) > 30


def test_concordance_is_normalised_pmi_at_the_best_split():
    counts = {"red": 40, "giant": 20, "star": 50, "red giant": 10, "giant star": 16, "red giant star": 8}
    names = texts(*counts)
    numbers = list(counts.values())
    columns = dict.fromkeys(STATISTICS, numbers) | {"name": names, "words": [1, 1, 1, 2, 2, 3]}
    features = phrase_features(pa.table(columns), Matcher(names).match_texts(names), 100)
    feature = dict(zip(PRIOR, features.T, strict=True))
    total = 110 + 50 + 1
    assert feature["concordance"][5] == pytest.approx(math.log(8 * total / (40 * 16)) / math.log(total / 8))
    assert feature["absorbed"][3] == pytest.approx(0.8**2)


def test_known_phrases_overrule_the_prior():
    features = np.zeros((4000, len(PRIOR)))
    known = np.arange(4000) < 1000
    features[:, 0] = 1
    features[known, list(PRIOR).index("connectors")] = 1
    untaught, taught = (learn_quality(features, k, np.full(4000, 3)) for k in (known & False, known))
    assert untaught[0] < untaught[-1]
    assert taught[0] > 0.8 > 0.2 > taught[-1]


def test_a_paper_keeps_its_weightiest_concepts():
    matcher = Matcher(texts("ant", "bee", "cat"))
    weights = np.array([1.0, 1.5, 2.0])
    lists = context.key_concepts(abstracts("cat bee ant", "", "ant bee cat ant ant"), matcher, weights, 2)
    assert lists["concepts"].to_pylist() == [[1, 2], [], [0, 2]]


def test_ppmi_by_hand():
    counts = sparse.csr_array(np.array([[0, 15, 1], [15, 0, 0], [1, 0, 0]]))
    mass = 8 + 15**0.75 + 1  # the column sums 16, 15 and 1, smoothed
    expected = [
        [0, math.log(15 / 16 * mass / 15**0.75), math.log(mass / 16)],
        *[[math.log(mass / 8), 0, 0]] * 2,
    ]
    assert smoothed_ppmi(counts).toarray() == pytest.approx(np.array(expected), abs=1e-6)


def test_embeddings_separate_cliques_and_have_the_width_asked_for():
    counts = sparse.block_diag([np.ones((4, 4)), np.ones((3, 3)), np.zeros((1, 1))], format="csr")
    vectors = ppmi_embeddings(counts, 50)
    assert vectors.shape == (8, 50) and vectors.dtype == np.float32
    cosines = vectors @ vectors.T
    assert cosines.diagonal() == pytest.approx(1, abs=1e-5)
    assert cosines[0, :7] == pytest.approx([1, 1, 1, 1, 0, 0, 0], abs=1e-4)


@pytest.fixture
def small():
    """Two pairs of concepts that keep the same company, and one that keeps none."""
    names = texts("hole", "black hole", "lonely", "gene", "cell")
    counts = {"papers": [9, 3, 3, 3, 3], "occurrences": [99, 9, 3, 3, 3], "words": [1, 2, 1, 1, 1]}
    scores = {"idf": [1.0] * 5, "quality": [0.4, 0.8, 0.1, 0.2, 0.2], "known": [False, True] + [False] * 3}
    pairs = pa.table({"a": [0, 0, 1, 1, 3], "b": [3, 4, 3, 4, 0], "papers": [2] * 5})
    return context.embed(pa.table({"name": names} | counts | scores), pairs, 128)


def test_features_by_hand(small):
    concepts, pairs = small
    assert concepts.names.to_pylist() == ["hole", "black hole", "gene", "cell"]
    assert pairs["papers"].to_pylist() == [2, 2, 2, 2]
    expected = [[1, 1, 1, -1, 1, 1, 0.5], [1, 1, 0, 0, math.log10(4), 0.5, 1]]
    assert concepts.features[:2] == pytest.approx(np.array(expected), abs=1e-3)


def test_saved_concepts_load_the_same_and_damage_is_reported(small, tmp_path):
    small[0].save(tmp_path)
    loaded = Concepts.load(tmp_path)
    assert np.array_equal(loaded.features, small[0].features)
    assert np.array_equal(loaded.embeddings(200), small[0].embeddings(200))
    assert np.linalg.norm(loaded.embeddings(1), axis=1) == pytest.approx(1)
    with pytest.raises(InputError, match="not a concepts folder"):
        Concepts.open(tmp_path)
    (tmp_path / "embeddings.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        Concepts.load(tmp_path)
