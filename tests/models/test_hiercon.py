"""HierCon's equations, its seeds, and what it does with and without examples."""

import csv
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import softmax

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.features.concepts.mined_concepts import FEATURES, Concepts
from hmltc.models.hiercon import examples as examples_module
from hmltc.models.hiercon import pooling, scorer, semantics
from hmltc.models.hiercon.attention import ConceptCandidates
from hmltc.models.hiercon.hiercon_recipe import HierConRecipe
from hmltc.models.hiercon.learn import HierConNetwork
from hmltc.models.hiercon.refining import concepts_by_lift, fit_scales, refine
from hmltc.models.hiercon.scorer import HierConParameters
from hmltc.models.plan import LocalRunner

NOBODY = Papers.concat([])
FIELDS = {
    "software": ["software", "testing", "compiler", "unit test", "bug"],
    "statistics": [
        "statistics",
        "regression",
        "estimator",
        "central limit theorem",
        "limit theorem",
        "limit",
    ],
    "neither": ["consistency", "consistency principle", "result", "=sum"],
}
NAMES = [name for names in FIELDS.values() for name in names]
TAXONOMY = Taxonomy(
    [
        Topic("se", "Software"),
        Topic("se.c", "Consistency", ("se",)),
        Topic("se.t", "Testing", ("se",), description="Finding bugs."),
        Topic("st", "Statistics"),
        Topic("st.c", "Consistency", ("st",)),
        Topic("st.r", "Fitting lines", ("st",), other_names=("Regression",)),
        Topic("-x", "@Zzz", ("st",)),
    ]
)


@pytest.fixture(scope="module")
def concepts():
    """Each field's concepts lie around an axis of their own."""
    random = np.random.default_rng(0)
    axes = np.eye(8)[[axis for axis, names in enumerate(FIELDS.values()) for _ in names]]
    columns = {feature: random.uniform(0.5, 1, len(NAMES)) for feature in FEATURES}
    columns |= {"name": NAMES, "words": [len(name.split()) for name in NAMES], "idf": [3.0] * len(NAMES)}
    return Concepts(pa.table(columns), (axes + random.normal(0, 0.2, axes.shape)).astype(np.float32))


def papers(*texts, labels=None):
    rows = [{"id": str(i), "abstract": text} for i, text in enumerate(texts)]
    return Papers.from_dicts(row | {"labels": [labels[i]] if labels else []} for i, row in enumerate(rows))


def trained(concepts, examples, run=None, **settings):
    recipe = HierConRecipe(**settings)
    return recipe.learn(recipe.find_seeds(TAXONOMY, concepts), examples, run)


def untrained(concepts, **settings):
    return trained(concepts, NOBODY, **settings)


def seeds_of(model, topic):
    row = model.seeds.weights.toarray()[TAXONOMY.column[topic]]
    return {NAMES[column]: row[column] for column in np.flatnonzero(row)}


def test_aggregated_and_path_semantics():
    tree = Taxonomy([Topic("a", ""), Topic("b", "", ("a",)), Topic("c", "", ("a",)), Topic("d", "", ("b",))])
    aggregated = np.array([[2, 1, 2, 1], [0, 3, 0, 3], [0, 0, 6, 0], [0, 0, 0, 6]]) / 6
    np.testing.assert_allclose(semantics.aggregation(tree).toarray(), aggregated, atol=1e-6)
    path = np.array([[8, 4, 8, 4], [4, 8, 4, 8], [4, 2, 16, 2], [2, 4, 2, 16]]) / 24
    np.testing.assert_allclose(semantics.path(tree) @ aggregated, path, atol=1e-6)


def test_two_levels_of_attention():
    """The first super-concept splits 3:1, and its importance of 0.75 × ln 16 weighs 8:1 against the second."""
    concept = np.array([[[0, 1], [1, -1], [-1, -1]]])
    validity = np.array([[[math.log(3), 0], [0, 9], [9, 9]]])[..., None]
    importance = np.array([[[math.log(16), 0], [0, 9], [9, 9]]])[..., None]
    weights = ConceptCandidates(concept, validity, importance).attend(np.ones(1), np.ones(1), 3)
    np.testing.assert_allclose(weights.toarray(), [[6 / 9, 2 / 9 + 1 / 9, 0]])


def test_a_paper_keeps_its_first_groups_and_their_longest_candidates(concepts):
    found = ConceptCandidates.of(papers("", "a central limit theorem " + "and a bug " * 40), concepts).concept
    assert (found[0] == -1).all()
    assert [NAMES[c] for c in found[1, 0]] == ["central limit theorem", "limit theorem", "limit"]
    assert found[1, 1:].tolist() == [[NAMES.index("bug"), -1, -1]] * 29


def test_bins_and_their_monotone_weights():
    cosines = np.array([1, 1, 0.95, 0.25, -0.45, -0.9])
    embeddings = np.column_stack([cosines, np.sqrt(1 - cosines**2)])
    pool = pooling.Pooling(Taxonomy([Topic("a", "")]), embeddings, sparse.csr_array(np.eye(1, 6)))
    assert pool.histograms(np.arange(6), np.arange(1))[:, 0].argmax(axis=1).tolist() == [15, 14, 14, 7, 0, 0]
    assert pooling.bin_weights(np.array([1.0, -5, 2, 0])).tolist() == [1, 1, 3, 3]


def plain_sum(model, paper):
    """Eq. 10, pair by pair."""
    topics = semantics.path(TAXONOMY) @ semantics.aggregation(TAXONOMY) @ model.seeds.weights.toarray()
    total = np.zeros(len(TAXONOMY))
    for i, j in product(range(len(NAMES)), repeat=2):
        cosine = model.embeddings[i] @ model.embeddings[j]
        k = 15 if i == j else min(14, max(0, math.floor((cosine + 0.5) * 10)))
        total += paper[i] * topics[:, j] * sum(max(0, step) for step in model.parameters.steps[: k + 1])
    return total


@pytest.mark.parametrize("cells", [1, 30, 10_000])
def test_serving_and_training_both_equal_the_plain_sum(concepts, monkeypatch, cells):
    monkeypatch.setattr(scorer, "CACHED_CELLS", cells)
    monkeypatch.setattr(pooling, "BLOCK_CELLS", cells * 3)
    random = np.random.default_rng(1)
    model = untrained(concepts, centred=False)
    drawn = {k: random.normal(size=v.shape).astype(np.float32) for k, v in vars(model.parameters).items()}
    model = replace(model, parameters=HierConParameters(**drawn))
    examples = papers("central limit theorem, a bug, consistency principle", "testing", labels=["st", "se.t"])
    attention = model.attention(examples)
    expected = np.array([plain_sum(model, row) for row in attention.toarray()])
    np.testing.assert_allclose(model.logits(attention), expected, atol=1e-4)
    sample = examples_module.ExampleSample.of(examples, model.seeds, random, model.groups)
    table = pooling.Pooling(TAXONOMY, model.embeddings, model.seeds.weights).histograms
    logits = (
        HierConNetwork(model.parameters, sample, table(sample.concepts, sample.topics))().detach().numpy()
    )
    order = np.argsort(sample.targets.argmax(axis=1))
    np.testing.assert_allclose(logits[order], expected, atol=1e-4)


def test_topics_of_one_name_get_different_papers_with_no_examples(concepts):
    texts = papers("consistency of a compiler", "consistency of an estimator", "zzzz")
    scores = untrained(concepts).score(texts)
    assert [TAXONOMY.ids[c] for c in (scores[:2] * TAXONOMY.is_leaf).argmax(axis=1)] == ["se.c", "st.c"]
    np.testing.assert_allclose(scores[:, TAXONOMY.levels == 1].sum(axis=1), [1, 1, 0], atol=1e-6)


def test_examples_teach_that_the_last_concept_counts(concepts, tmp_path):
    texts = papers(
        *["regression, then testing", "testing, then regression"] * 10, labels=["se.t", "st.r"] * 10
    )
    model = trained(concepts, texts, LocalRunner(Location.of(tmp_path)), example_weight=0, rounds=0)
    assert model.parameters.importance[0] > HierConParameters.initial(concepts).importance[0] + 0.5
    right = [0, 1], [TAXONOMY.column["se.t"], TAXONOMY.column["st.r"]]
    assert model.score(texts)[right].prod() > untrained(concepts).score(texts)[right].prod()


def test_centring_takes_off_what_an_average_paper_scores(concepts):
    everything = np.arange(len(NAMES))
    plain = untrained(concepts, centred=False).relevance(everything)
    expected = plain - np.average(plain, axis=0, weights=concepts.papers)
    np.testing.assert_allclose(untrained(concepts).relevance(everything), expected, atol=1e-4)


def test_examples_add_seeds_unless_the_user_chose_them(concepts, tmp_path):
    (tmp_path / "seeds.csv").write_text("topic,concept\nse.t,bug")
    examples = papers("estimator", "compiler", "result", labels=["st.r", "se.t", "-x"])
    model = trained(concepts, examples, epochs=0, seed_concepts=str(tmp_path / "seeds.csv"))
    assert seeds_of(model, "st.r") == pytest.approx({"regression": 2 / 3, "estimator": 1 / 3})
    assert (seeds_of(model, "se.t"), seeds_of(model, "-x")) == ({"bug": 1}, {"result": 1})


def test_the_sample_of_examples_is_bounded_and_keeps_the_labels(concepts, monkeypatch):
    monkeypatch.setattr(examples_module, "MAX_EXAMPLES", 5)
    monkeypatch.setattr(examples_module, "MAX_TOPICS", 3)
    examples = Papers.from_dicts([{"title": "bug", "labels": ["se", "se.t", "st"]}] * 9)
    sample = examples_module.ExampleSample.of(
        examples, untrained(concepts).seeds, np.random.default_rng(0), 30
    )
    assert sample.targets.shape == (5, 3)
    shares = {
        TAXONOMY.ids[t]: share for t, share in zip(sample.topics, sample.targets[0], strict=True) if share
    }
    assert shares == {"se.t": 0.5, "st": 0.5}


def test_names_other_names_and_descriptions_give_seeds(concepts, caplog):
    model = untrained(concepts)
    same = seeds_of(model, "se.c")
    assert same["consistency"] > same["consistency principle"] > 0
    assert seeds_of(model, "se.t").keys() == {"testing", "bug"}
    assert seeds_of(model, "st.r") == {"regression": 1}
    assert "No concept matches 1 of the topics ('-x')" in caplog.text
    with pytest.raises(InputError, match="No topic's name"):
        HierConRecipe().find_seeds(Taxonomy([Topic("a", "the")]), concepts)


def test_a_seeds_file_replaces_the_concepts_of_its_topics(concepts, tmp_path):
    file = tmp_path / "seeds.csv"
    file.write_text("concept,topic,weight\nUnit-Tests,se.t,3\ncompiler,se.t\nbug,se.t,0\n,st.r\n")
    model = untrained(concepts, seed_concepts=str(file))
    assert seeds_of(model, "se.t") == {"unit test": 0.75, "compiler": 0.25}
    assert seeds_of(model, "st.r") == {}
    assert seeds_of(model, "se.c") == pytest.approx(seeds_of(untrained(concepts), "se.c"))


def test_the_saved_seeds_are_safe_in_a_spreadsheet_and_can_be_read_back(concepts, tmp_path):
    (tmp_path / "in.csv").write_text("topic,concept\nse,=sum\n")
    model = untrained(concepts, seed_concepts=str(tmp_path / "in.csv"))
    model.save(Location.of(tmp_path))
    rows = list(csv.reader((tmp_path / "seeds.tsv").read_text().splitlines(), delimiter="\t"))
    assert ["se", "Software", "'=sum", "1"] in rows
    assert ["'-x", "'@Zzz", "", ""] in rows
    again = untrained(concepts, seed_concepts=str(tmp_path / "seeds.tsv"))
    np.testing.assert_allclose(again.seeds.weights.toarray(), model.seeds.weights.toarray(), atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must name the columns"),
        ("topic,concept\nse.tt,bug", r"line 2: no topic has the id 'se.tt'. Did you mean 'se.t'"),
        ("topic,concept\nse,bug\nse,compilr", r"line 3: 'compilr' is not among .* Did you mean 'compiler'"),
        ("topic,concept\nse,big bug", "'big bug' is not among"),
        ("topic,concept,weight\nse,bug,-1", "from 0 up"),
        ("topic,concept,weight\nse,bug,nan", "from 0 up"),
    ],
)
def test_faults_in_a_seeds_file(concepts, tmp_path, text, message):
    (tmp_path / "seeds.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        untrained(concepts, seed_concepts=str(tmp_path / "seeds.csv"))


def test_a_seeds_file_is_checked_and_fingerprinted_before_training(tmp_path):
    corpus = Corpus(Location.of(tmp_path), {}, TAXONOMY)
    file = tmp_path / "seeds.csv"
    recipe = HierConRecipe(seed_concepts=str(file))
    with pytest.raises(InputError, match="seeds"):
        recipe.inputs(corpus)
    file.write_text("topic,concept\nse,bug")
    before = recipe.inputs(corpus)
    file.write_text("topic,concept\nst,bug")
    assert recipe.inputs(corpus) != before


def test_equalising_halves_the_differences_in_spread(concepts):
    texts = ["a central limit theorem", "a bug", "a bug and a central limit theorem", "consistency"]
    sample = Papers.from_dicts({"abstract": text} for text in texts)
    model = untrained(concepts)
    before, after = (
        m.logits(m.attention(sample)).std(axis=0) for m in (model, model.equalise_spread(sample))
    )
    expected = np.sqrt(np.median(before) / before).clip(0.5, 2)
    np.testing.assert_allclose(after / before, expected, rtol=0.02)


def test_the_settings_for_the_papers_model_switch_off_every_addition(concepts):
    recipe = HierConRecipe(example_weight=0, centred=False)
    model = untrained(concepts, **recipe.model_dump())
    assert not recipe.self_trains
    assert (model.groups, model.embeddings.shape[1]) == (30, 50)
    assert not model.background.any()
    assert not model.bias.any()


def test_concepts_by_lift_are_those_that_a_topic_has_more_than_its_share_of():
    attention = sparse.csr_array([[0.5, 0.3, 0.2, 0], [0.5, 0, 0, 0.5]])
    weights = concepts_by_lift(sparse.csr_array(np.eye(2, 3)), attention).toarray()
    first = np.array([0, 0.3 * math.log(0.8 / 0.5), 0.2 * math.log(0.6 / 0.4), 0])
    np.testing.assert_allclose(weights, [first / first.sum(), [0, 0, 0, 1], [0, 0, 0, 0]], atol=1e-6)


def test_the_scales_that_made_the_targets_are_found_again():
    relevance = np.random.default_rng(0).normal(0, [1, 2, 4], (5000, 3)).astype(np.float32)
    targets = softmax(relevance * [2, 0.5, 0.4] + [1, 0, -1], axis=1)
    gains, bias = fit_scales(relevance, targets, targets.sum(axis=0))
    np.testing.assert_allclose(gains, [2, 0.5, 0.4], rtol=0.03)
    np.testing.assert_allclose(bias - bias[1], [1, 0, -1], atol=0.05)


def refined(concepts, sample, fixed=()):
    model = untrained(concepts)
    return refine(model, model.seeds, sample, np.isin(TAXONOMY.ids, fixed), rounds=3, seed=0)


def test_unlabelled_papers_give_seeds_and_sizes_that_are_saved(concepts, tmp_path):
    sample = papers(*["testing a compiler for a bug"] * 90, *["regression with an estimator"] * 10)
    model = refined(concepts, sample, fixed=["st.r"])
    assert seeds_of(model, "se.t").keys() == {"testing", "bug", "compiler"}
    assert seeds_of(model, "st.r") == {"regression": 1}
    scores = model.score(sample)
    assert scores.mean(axis=0)[[TAXONOMY.column["se.t"], TAXONOMY.column["st.r"]]] == pytest.approx(
        [0.9, 0.1], abs=0.15
    )
    model.save(Location.of(tmp_path))
    loaded = scorer.HierConScorer.load(Location.of(tmp_path))
    assert loaded.groups == 60
    np.testing.assert_array_equal(loaded.score(sample), scores)


def test_an_inner_topic_keeps_the_papers_that_are_like_its_examples(concepts):
    texts = ["software results", "testing a compiler for a bug", "regression with an estimator"]
    rows = [{"title": texts[0], "labels": ["se"]}] * 3 + [{"title": text} for text in texts] * 20
    model = refined(concepts, Papers.from_dicts(rows))
    logits = model.logits(model.attention(papers(*texts))) + model.bias
    assert [TAXONOMY.ids[column] for column in logits.argmax(axis=1)] == ["se", "se.t", "st.r"]


@pytest.mark.parametrize("texts", [["zzzz"], ["bug"], ["result", "zzzz"]])
def test_too_little_to_refine_on_still_gives_scores(concepts, texts):
    scores = refined(concepts, papers(*texts)).score(papers("testing"))
    assert scores[0, TAXONOMY.levels == 1].sum() == pytest.approx(1)
