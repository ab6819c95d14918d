import math

import numpy as np
import pyarrow as pa
import pytest

from hmltc.data.papers import Papers
from hmltc.data.text.keys import word_keys
from hmltc.features.terms import Terms, is_pair
from hmltc.scoring.drift.cut import FamiliarityCut
from hmltc.scoring.drift.everyday import everyday_words
from hmltc.scoring.drift.lexicon import Lexicon, WordCounts, WordFigures

TITLES = ["Planar graphs", "Graph minors of graphs", "The graph of a qubit", "Qubits"]


def titled(titles):
    return Papers.from_dicts({"title": title} for title in titles)


def measure(lexicon, *titles):
    return lexicon.measure_papers(titled(titles))


@pytest.fixture(scope="module")
def counted():
    return WordCounts.of(titled(TITLES).batches(3))


def test_a_word_counts_once_a_paper(counted):
    keys = word_keys(pa.array(["minor", "graph", "kitchen", "qubit"]))
    assert Lexicon.of(counted, []).papers_with(keys).tolist() == [1, 3, 0, 2]
    assert counted.papers == 4


def test_weights_are_log_ratios_of_discounted_counts(counted):
    # Seven counts in all, all in titles, and two words that are seen once. Titles leave nothing for unseen words.
    graph = math.log((3 - 0.75) / 7 / 3e-7 + 1 / 7)
    unseen = math.log(1 / 7)
    figures = measure(Lexicon.of(counted, []), "Graphs", "A graph of quasars and pulsars", "Of the", "")
    assert figures.words.tolist() == [1, 3, 0, 0]
    assert figures.unknown.tolist() == [0, 2, 0, 0]
    assert figures.typicality[:2] == pytest.approx([graph, (graph + 2 * unseen) / 3], abs=1e-3)


def test_a_word_of_titles_weighs_more_than_one_of_abstracts():
    papers = Papers.from_dicts([{"title": "Graphs", "abstract": "A sketch of graphs"}] * 3)
    graph, sketch = measure(Lexicon.of(WordCounts.of([papers]), []), "graph", "sketch").typicality
    assert graph - sketch == pytest.approx(math.log((1 / 6 + 1 / 3) / (1 / 6)), abs=0.01)


def test_an_unseen_everyday_word_weighs_less_than_an_unseen_technical_one(counted):
    figures = measure(Lexicon.of(counted, ["en"]), "police", "polytope")
    assert figures.unknown.tolist() == [1, 1]
    assert figures.typicality[0] < figures.typicality[1] - 1


def test_a_year_is_no_technical_term():
    lexicon = Lexicon.of(WordCounts.of([titled(["Polytopes 2015"] * 3)]), ["en"])
    year, term = measure(lexicon, "2015", "polytope").typicality
    assert year < term - 4


def test_everyday_words_are_of_the_languages_that_have_a_list():
    keys, probabilities = everyday_words(("de", "xx"))
    assert np.isin(word_keys(pa.array(["wohnung", "polytope"])), keys).tolist() == [True, False]
    assert probabilities.sum() == pytest.approx(1)


def test_chinese_is_weighed_by_its_characters():
    lexicon = Lexicon.of(WordCounts.of([titled(["量子纠缠的实验", "量子比特的纠缠", "纠缠态"])]), ["zh"])
    figures = measure(lexicon, "量子态", "我们今天吃饭")
    assert figures.unknown.tolist() == [0, figures.words[1]]
    assert figures.typicality[0] > 0 > figures.typicality[1]


def test_leaving_one_out_forgets_a_papers_own_words(counted):
    assert measure(Lexicon.of(counted, [], leave_one_out=True), *TITLES).unknown.tolist() == [1, 1, 0, 0]


def test_the_kernel_agrees_with_a_dict(sample_rows):
    papers = Papers.from_dicts(sample_rows)
    lexicon = Lexicon.of(WordCounts.of([papers.take(np.arange(100))]), ["en"])
    weights = dict(zip(lexicon.keys.tolist(), lexicon.weights[:-1], strict=True))
    seen = set(lexicon.keys[: len(lexicon.counts)].tolist())
    terms = Terms.of(papers, lexicon.tokeniser)
    figures = lexicon.measure(terms)
    for row, keys in enumerate(np.split(terms.keys, terms.paper_starts[1:-1])):
        words = keys[~is_pair(keys)].tolist()
        assert figures.words[row] == len(words)
        assert figures.unknown[row] == sum(word not in seen for word in words)
        mean = np.mean([weights.get(word, lexicon.weights[-1]) for word in words])
        assert figures.typicality[row] == pytest.approx(mean, abs=1e-3)


def test_one_text_in_a_hundred_falls_outside_at_every_length():
    rng = np.random.default_rng(0)

    def texts(words):
        return WordFigures(words, np.zeros_like(words), rng.normal(1, 3 / np.sqrt(words)))

    cut = FamiliarityCut.fit(texts(rng.integers(3, 100, 200_000)))
    for length in (5, 20, 80):
        assert 0.006 < 1 - cut.is_familiar(texts(np.full(20_000, length))).mean() < 0.014


def test_the_shortest_titles_are_held_to_the_standard_of_all_titles():
    cut = FamiliarityCut(np.array([3.0, 10.0, 80.0]), np.array([-3.0, 0.5, -1.0]))
    titles = WordFigures(np.full(999, 8), np.zeros(999), np.arange(999) - 24.0)
    assert cut.stricter_on_titles(titles).typicalities == pytest.approx([0, 0.5, -1])


def test_a_text_with_no_known_word_is_unfamiliar_whatever_the_cut():
    cut = FamiliarityCut(np.array([5.0]), np.array([-9.0]))
    figures = WordFigures(np.array([2, 2, 0]), np.array([1, 2, 0]), np.zeros(3))
    assert cut.is_familiar(figures).tolist() == [True, False, False]
