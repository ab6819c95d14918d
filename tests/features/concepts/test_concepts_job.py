"""`hmltc concepts` on Spark."""

from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow.parquet as pq
import pytest

import hmltc
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.data.papers import Papers
from hmltc.engines.spark.concepts import count_pairs, strongest_pairs
from hmltc.features.concepts.mined_concepts import Concepts


@pytest.fixture(scope="module")
def mined(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined") / "concepts"
    return folder, hmltc.mine_concepts(corpus, out=folder)


def test_the_best_concepts_are_terms(mined):
    folder, result = mined
    assert "support vector machine" in [concept["name"] for concept in result["best"]]
    table = {row["name"]: row for row in pq.read_table(folder / "concepts.parquet").to_pylist()}
    assert table["support vector machine"]["acronym"] == "SVM"
    assert "SVM" in table["support vector machine"]["neighbours"]
    assert not {"we", "show", "paper we propose", "support vector machines"} & table.keys()


def test_counts_are_of_all_papers_though_candidates_come_from_a_sample(mined, corpus, tmp_path):
    hmltc.mine_concepts(corpus, out=tmp_path / "c", settings={"sampled_papers": 100})
    concepts = Concepts.open(tmp_path / "c")
    whole = Concepts.open(mined[0])
    assert len(concepts) < len(whole)
    assert set(whole.names.filter(whole.papers >= 12).to_pylist()) <= set(concepts.names.to_pylist())
    papers = Papers.concat(Corpus.open(corpus).papers(*SPLITS).batches(64))
    counts = concepts.matcher.match(papers).counts(len(papers), len(concepts))
    assert np.array_equal((counts > 0).sum(axis=0), concepts.papers)
    assert np.array_equal(counts.sum(axis=0), concepts.table["occurrences"])


def test_reuse_and_tracking(mined, corpus, mlflow_client):
    folder, result = mined
    assert hmltc.mine_concepts(corpus, out=folder, reuse=True) == result | {"up_to_date": True}
    experiments = [experiment.experiment_id for experiment in mlflow_client.search_experiments()]
    runs = mlflow_client.search_runs(experiments, f"params.out = '{folder}'")
    assert [run.data.metrics["counts.concepts"] for run in runs] == [result["counts"]["concepts"]]


def test_pairs_are_counted_and_pruned(spark):
    random = np.random.default_rng(0)
    lists = [sorted(random.choice(12, size, replace=False).tolist()) for size in random.integers(0, 6, 40)]
    counts = Counter(pair for concepts in lists for pair in combinations(concepts, 2))
    counts += Counter({(b, a): papers for (a, b), papers in counts.items()})
    ranked = [sorted((-counts[a, b], b) for b in range(12))[:3] for a in range(12)]
    expected = [(a, b, -minus) for a in range(12) for minus, b in ranked[a] if -minus >= 3]
    frame = spark.createDataFrame([(concepts,) for concepts in lists], "concepts array<int>")
    assert sorted(map(tuple, strongest_pairs(count_pairs(frame, 2), 3, 3).collect())) == sorted(expected)


def test_a_tiny_corpus_in_another_language(spark, cli, sample, write_jsonl, tmp_path):
    titles = ["Нейронная сеть для перевода", "Глубокая нейронная сеть", "深度学习"]
    papers = write_jsonl(tmp_path / "papers.jsonl", [{"id": title, "title": title} for title in titles])
    hmltc.prepare(papers, taxonomy=sample / "taxonomy.tsv", out=tmp_path / "corpus")
    command = ("concepts", tmp_path / "corpus", "--out", tmp_path / "concepts")
    assert "нейронная сеть" in cli(*command).out
    assert "Lower min_papers" in cli(*command, "--set", "min_papers=50").out
    nothing = Concepts.open(tmp_path / "concepts")
    assert (nothing.embeddings().shape, nothing.features.shape) == ((0, 50), (0, 7))
    assert len(nothing.matcher.match(hmltc.read(papers))) == 0


def test_a_wrong_setting_is_refused(cli, corpus, tmp_path):
    outcome = cli("concepts", corpus, "--out", tmp_path / "concepts", "--set", "min_paper=2")
    assert outcome.code == 2 and "min_papers" in outcome.err
