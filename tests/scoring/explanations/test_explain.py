"""Explanations in detail. What holds for every recipe is in explanations.py."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from support.explanations import ODD
from support.scorers import MEDICINE, NameCounter, untuned

import hmltc
from hmltc.core.errors import UsageError
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.tree import Topic
from hmltc.index.index_versions import Version
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.topics import TopicFacts
from hmltc.scoring.decisions import Calibration
from hmltc.scoring.explanations.concept_tables import concept_contrasts
from hmltc.scoring.explanations.occlusion import GROUPS, SINGLES


class Counting:
    """A scorer that knows nothing of explanations. Its logits are sums over words."""

    kind = "counting"

    def __init__(self):
        self.scored = 0

    def score(self, papers):
        self.scored += len(papers)
        texts = [" ".join([p["title"], *p["keywords"], p["abstract"]]).lower() for p in papers]
        logits = [[t.count("science") - 2, 3 * t.count("quasar") + t.count("nébula") - 4] for t in texts]
        return expit(np.array(logits, np.float32))


@pytest.fixture
def counting():
    taxonomy = Taxonomy([Topic("all", "All"), Topic("stars", "Stars", ("all",))])
    facts = TopicFacts(np.full(2, 0.5), np.ones(2, bool), np.ones(2, bool), np.ones(2), np.ones(2))
    return Classifier(taxonomy, Counting(), Calibration.identity(2), facts)


def weights(evidence):
    return {item["text"]: round(item["weight"], 3) for item in evidence}


def test_a_new_scorer_is_explained_by_occlusion(counting):
    paper = {"title": "🌌 Quasars", "keywords": ["science", "nébula"], "abstract": "A “quasar”."}
    evidence = counting.explain(paper)[0]["stars"]
    assert weights(evidence) == {"Quasars": 6, "nébula": 1}
    spans = [tuple(span.values()) for item in evidence for span in item["spans"]]
    assert spans == [("title", 2, 9), ("abstract", 3, 9), ("keywords", 9, 15)]


def test_occlusion_finds_one_word_among_many_in_bounded_passes(counting):
    words = [f"word{n}" for n in range(2000)]
    words[170] = "quasar"
    assert weights(counting.explain(" ".join(words), ["stars"])[0]["stars"]) == {"quasar": 3}
    assert counting.scorer.scored <= 3 + GROUPS + SINGLES


def test_a_parent_that_scores_through_its_child_has_the_childs_evidence(counting):
    through, own = counting.explain(["science quasar quasar", "science science science quasar"], ["all"])
    assert (weights(through["all"]), weights(own["all"])) == ({"quasar": 6}, {"science": 3})


def test_topics_may_be_named_for_each_paper(counting):
    assert [list(found) for found in counting.explain(["a quasar"] * 2, [["stars"], []])] == [["stars"], []]
    for topics in (["star"], [["stars"], ["all"]]):
        with pytest.raises(UsageError):
            counting.explain("a quasar", topics)
    assert concept_contrasts(counting) is None


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_the_contributions_of_fast_sum_to_its_logit(model, sample_rows, share):
    scorer = hmltc.load(model).scorer
    papers = Papers.from_dicts([*sample_rows[:20], ODD[3]])
    network = replace(scorer.network, shift=scorer.network.shift * 0)  # What it adds belongs to no word.
    scorer = replace(scorer, network=network, network_share=share)
    topics = np.arange(len(scorer.trained))
    sums = [parts.weights.sum(axis=0) for parts in scorer.contributions(papers, [topics] * len(papers))]
    bias = (1 - share) * scorer.linear.bias + share * network.bias
    vectors = scorer.vocabulary.vectors(papers)
    logits = (1 - share) * scorer.linear.logits(vectors) + share * scorer.network.logits(vectors)
    np.testing.assert_allclose(sums + bias, logits, atol=1e-3)


def test_suggest_shows_the_evidence_and_needs_no_torch(model, cli, cold_cli):
    text = "The chromatic number of planar graphs"
    shown, imported = cold_cli("suggest", model, text, "--explain")
    assert not imported & {"torch", "pyspark", "ray"}
    result = cli("suggest", model, text, "--explain", "--json").json
    best = result["evidence"]["math.graphs"][0]
    assert "graphs" in best["text"] and f"· {best['text']} +" in shown.out
    assert result["paper"]["abstract"] == text
    assert "evidence" not in cli("suggest", model, text, "--json").json


def test_an_index_gains_and_keeps_evidence(spark, model, sample_rows, write_jsonl, tmp_path):
    def night(papers, **options):
        report = hmltc.classify(model, write_jsonl(tmp_path / "p.jsonl", papers), out=index, **options)
        rows = pa.Table.from_batches(Version.current(index).batches("rows")).to_pylist()
        return report["counts"]["scored"], {row["id"]: row["evidence"] for row in rows}

    index = tmp_path / "index"
    papers = [*sample_rows[:10], {"id": "empty", "title": ""}]
    assert night(papers) == (11, dict.fromkeys(paper["id"] for paper in papers))
    scored, stored = night(papers, explain=True)
    assert (scored, stored["empty"]) == (11, [])
    for paper, topics in zip(papers, hmltc.load(model).explain(papers), strict=True):
        words = {entry["id"]: entry["words"] for entry in stored[paper["id"]]}
        assert all(words[id_] == [item["text"] for item in found[:5]] for id_, found in topics.items())
    changed = [papers[0] | {"title": "Black holes"}, *papers[1:]]
    assert night(changed, forget="explain") == (1, stored | {papers[0]["id"]: None})
    assert night(papers[:5], explain=True, delta=True) == (1, stored)


def test_suggest_shows_names_neighbours_and_direct_topics(cli, monkeypatch):
    monkeypatch.setattr(Classifier, "load", lambda folder: untuned(NameCounter(MEDICINE), MEDICINE))
    line = ["suggest", "model", "bronchoma bronchoma, adult", "--explain", "--limit", 1]
    result = cli(*line, "--json").json
    assert (result["direct"], result["ranking"]) == (["lung cancer"], ["lung cancer"])
    assert result["reasons"]["lung"] == {"names": ["Bronchoma"], "neighbours": ["on lung cancer"]}
    shown = cli(*line).out
    assert "0.67  Bronchoma (lung cancer)" in shown and "· names that match: Bronchoma" in shown
    assert "· nearest papers that have it: on lung cancer" in shown
    assert shown.count("Bronchoma (lung cancer), as above") == 1
    assert cli(*line[:-1], 0).code == 2
