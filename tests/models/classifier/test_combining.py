"""Ensembles and students: models built on other models."""

import shutil

import numpy as np
import pytest
from scipy.special import expit
from support.contract import check_contract

import hmltc
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.blending import fit_weights
from hmltc.models.classifier.members import Member


def test_weights_recover_how_the_truth_was_made():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(0, 2, (3, 20_000, 2))
    truth = rng.random(first.shape) < expit(0.75 * first + 0.25 * second)
    weights = fit_weights(
        [expit(logits).astype(np.float32) for logits in (first, second, noise)], truth
    ).weights
    assert weights == pytest.approx([0.75, 0.25, 0], abs=0.02)


def test_a_member_is_matched_by_topic_id(model):
    other = Taxonomy([Topic("new", "New"), Topic("physics.astro", "Stars"), Topic("math.graphs", "Graphs")])
    scores = Member(hmltc.load(model), other).score(hmltc.Papers.from_dicts([{"title": "Planar graphs"}]))
    graphs, new, stars = scores[0]
    assert graphs > 0.5 > stars > new == 0


def test_an_ensemble_stands_alone_and_can_teach(model, corpus, sample_rows, tmp_path):
    hmltc.train(corpus, out=tmp_path / "small", recipe="fast", settings={"terms": 30}, local=True)
    members = {"models": [str(model), str(tmp_path / "small")]}
    result = hmltc.train(corpus, out=tmp_path / "both", recipe="ensemble", settings=members)
    shutil.rmtree(tmp_path / "small")
    assert result["calibrated"]
    assert result["details"]["weight_0"] > result["details"]["weight_1"]
    # On a whole training paper the members are surer than an ensemble lets them be, with or without a few words.
    short = [row | {"abstract": " ".join(row["abstract"].split()[:8]), "keywords": []} for row in sample_rows]
    check_contract(tmp_path / "both", short)

    teaching = {"teacher": str(tmp_path / "both"), "label_share": 0}
    hmltc.train(corpus, out=tmp_path / "student", recipe="student", settings=teaching, local=True)
    assert check_contract(tmp_path / "student", sample_rows)[0].scorer.kind == "fast"
    assert hmltc.evaluate(tmp_path / "student", corpus)["micro_f1"] > 0.8


def test_a_student_of_unlabelled_papers_remembers_what_its_teacher_learned(model, sample, tmp_path):
    (tmp_path / "none.tsv").write_text("id\tlabels\n")
    papers = sample / "papers.jsonl"
    hmltc.prepare(papers, taxonomy=sample / "taxonomy.tsv", labels=tmp_path / "none.tsv", out=tmp_path / "c")
    result = hmltc.train(
        tmp_path / "c", out=tmp_path / "m", recipe="student", settings={"teacher": str(model)}, local=True
    )
    figures = hmltc.evaluate(tmp_path / "m", papers)
    assert (result["details"]["taught_papers"], figures["left_out"]["learned"]) == (200, 183)
    assert figures["top_1_accuracy"] > 0.8


def test_a_dev_split_that_a_member_was_fitted_on_is_not_used(model, corpus, tmp_path, caplog):
    hmltc.train(corpus, out=tmp_path / "weak", recipe="weak", local=True)
    members = {"models": [str(model), str(tmp_path / "weak")]}
    result = hmltc.train(corpus, out=tmp_path / "both", recipe="ensemble", settings=members)
    assert (result["calibrated"], result["details"]["weight_0"]) == (False, 0.5)
    assert "dev split is not used" in caplog.text


def test_wide_is_a_member_and_a_teacher(model, corpus, sample_rows, tmp_path):
    def train(name, recipe, **settings):
        hmltc.train(corpus, out=tmp_path / name, recipe=recipe, settings=settings, local=True)
        return str(tmp_path / name)

    wide = train("wide", "wide", width=32, epochs=10)
    sparse = check_contract(train("sparse", "ensemble", models=[wide, wide]), sample_rows)[0]
    mixed = check_contract(train("mixed", "ensemble", models=[wide, str(model)]), sample_rows)[0]
    assert (sparse.decider.own_labels, mixed.decider.own_labels) == (True, False)
    for ensemble in (sparse, mixed):
        assert ensemble.reasons("Colouring planar graphs", ["math.graphs"])[0]["math.graphs"]["neighbours"]
    student = train("student", "student", teacher=wide, label_share=0)
    assert hmltc.evaluate(student, corpus)["top_1_accuracy"] > 0.8
