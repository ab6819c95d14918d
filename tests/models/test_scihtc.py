"""Every form of `scihtc`, on a miniature model."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from support.contract import check_contract
from support.miniature import write_bert

import hmltc
from hmltc.core.arrays import load_arrays
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.data.papers import Papers
from hmltc.models.base import Training
from hmltc.models.catalogue import make_recipe
from hmltc.models.classifier.tuning import build_classifier, dev_sample
from hmltc.models.plan import FitContext, LocalRunner
from hmltc.models.preprocessing import InProcess
from hmltc.models.scihtc import fits, scorer
from hmltc.models.scihtc.architecture import WEIGHTS
from hmltc.models.scihtc.networks import weights_of
from hmltc.models.scihtc.preparing import prepare
from hmltc.models.scihtc.shards import ShardWriter, TokenShards
from hmltc.models.scihtc.tokens import PaperTokenizer
from hmltc.models.scihtc.torch_runtime import TorchRuntime
from hmltc.models.scihtc.words import WordSplitter

ENCODERS = ("bilstm", "xmlcnn", "transformer")
FORMS = {name: {"strategy": name} for name in ("flat", "hierarchical", "n-binary")}
FORMS["trunk"] = {"shared_trunk": True}
KEYWORDS = ("none", "concat", "train-only", "only", "multitask")
TINY = {"epochs": 1, "top_epochs": 1, "positive_weights": [1], "min_papers": 25}
TINY |= {"max_tokens": 12, "dimensions": 8}
LEARNS = {"encoder": "bilstm", "strategy": "flat", "epochs": 12, "batch_size": 16, "learning_rate": 0.02}
LEARNS |= {"max_tokens": 40, "dimensions": 32, "max_depth": 1, "min_papers": 1}
ODD = [{"title": "zzzz qqqq"}, {"abstract": "$$ + $$"}, {"keywords": ["black hole"]}, {"title": "of the"}]
ODD += [{"abstract": "graph " * 3000, "keywords": ["x" * 90] * 40}, {"title": "[SEP] İ 量子 \u200b a\u0301"}]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return Location.of(tmp_path_factory.mktemp("work"))


@pytest.fixture
def results():
    return {}


@pytest.fixture
def job(corpus, work, results, tmp_path):
    """Tests share the preprocessing, but no fit."""
    runner = LocalRunner(Location.of(tmp_path / "fits"), lambda fit: results.update({fit.name: fit}), False)
    return Training(Corpus.open(corpus), runner, work, None)


@pytest.fixture
def fit(job, bert):
    return lambda **settings: make_recipe("scihtc", TINY | {"pretrained": bert} | settings).fit(job)


@pytest.fixture(scope="module")
def papers(sample_rows):
    return Papers.from_dicts([*sample_rows[:3], *ODD])


@pytest.mark.parametrize(("encoder", "form", "keywords"), list(product(ENCODERS, FORMS, KEYWORDS)))
def test_contract(encoder, form, keywords, fit, papers, tmp_path):
    fitted = fit(encoder=encoder, keywords=keywords, **FORMS[form])
    scores = fitted.scorer.score(papers)
    assert (scores.shape, scores.dtype) == ((len(papers), len(fitted.trained)), np.float32)
    assert ((scores > 0) == fitted.trained).all()
    assert scores.max() <= 1
    assert fitted.scorer.score(Papers.concat([])).shape == (0, len(fitted.trained))
    alone = np.concatenate([fitted.scorer.score(paper) for paper in papers.batches(1)])
    np.testing.assert_allclose(alone, scores, atol=1e-5)
    fitted.scorer.save(Location.of(tmp_path / "saved"))
    np.testing.assert_array_equal(fitted.scorer.load(Location.of(tmp_path / "saved")).score(papers), scores)
    plain = {"title": "graph", "keywords": ["galaxy"]}
    changed = [plain, plain | {"title": "galaxy"}, plain | {"keywords": ["graph"]}]
    first, *others = (fitted.scorer.score(Papers.from_dicts([paper])) for paper in changed)
    reads = [not np.array_equal(other, first) for other in others]
    assert reads == [keywords != "only", keywords in ("concat", "only")]


@pytest.mark.parametrize("form", ["hierarchical", "trunk", "n-binary"])
def test_a_child_starts_from_its_parents_best(form, fit, results, monkeypatch):
    first = {}
    learn = fits.learn

    def watched(network, dataset, schedule, context):
        first[context.out] = weights_of(network)
        return learn(network, dataset, schedule, context)

    monkeypatch.setattr(fits, "learn", watched)
    fit(encoder="bilstm", epochs=2, positive_weights=[1, 5], **FORMS[form])
    child, root = (first[results[name].folder] for name in ("topic cs.ai", "topic cs"))
    best = load_arrays(results["topic cs"].folder / WEIGHTS)
    assert all(np.array_equal(child[name], best[name]) for name in best) == (form != "n-binary")
    assert all(np.array_equal(child[name], root[name]) for name in best) == (form == "n-binary")


@pytest.mark.parametrize("form", ["flat", "trunk", "hierarchical"])
def test_it_learns_and_keeps_its_best_epoch(form, fit, job):
    changes = {"strategy": "hierarchical", "patience": 2, "keywords": "concat"} | FORMS[form]
    fitted = fit(**LEARNS | changes)
    dev = dev_sample(fitted, job.taxonomy)
    truth = job.taxonomy.closed(job.taxonomy.matrix(dev.labels)).toarray()[:, fitted.trained]
    given = (fitted.scorer.score(dev) >= fitted.thresholds)[:, fitted.trained]
    f1 = np.mean(2 * (given & truth).sum(axis=0) / (given.sum(axis=0) + truth.sum(axis=0)))
    assert f1 == pytest.approx(fitted.details["ungated_dev_macro_f1"])
    assert f1 > 0.8
    classifier, _ = build_classifier(fitted, job.taxonomy, dev)
    scores = classifier.probabilities(dev)
    np.testing.assert_array_equal((scores >= classifier.facts.thresholds)[:, fitted.trained], given)


def test_training_stops_early_and_searches(fit, results):
    pairs = [[1, 1], [0.3, 0.7]]
    fit(**LEARNS | {"epochs": 50, "patience": 1, "keywords": "multitask", "alpha_beta": pairs})
    found = results["flat"].metrics
    assert found["epochs_run"] == found["epoch"] + 1 < 50
    assert [found["alpha"], found["beta"]] in pairs


def test_a_multitask_model_finds_keywords(fit, job):
    found = fit(**LEARNS | {"keywords": "multitask", "beta": 5}).scorer
    papers = job.corpus.labelled("train").head(40)
    pairs = list(zip(found.keywords(papers), papers.keywords.to_pylist(), strict=True))
    assert sum(bool(set(given) & set(true)) for given, true in pairs) > 20
    assert found.keywords(Papers.from_dicts([{"title": "the"}])) == [[]]


def test_networks_take_turns_in_memory(fit, papers, monkeypatch, tmp_path):
    whole = fit(encoder="transformer").scorer
    whole.save(Location.of(tmp_path / "saved"))
    expected = whole.score(papers)
    made = []
    new = TorchRuntime.__init__
    monkeypatch.setattr(scorer, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(TorchRuntime, "__init__", lambda *arguments: made.append(1) or new(*arguments))
    np.testing.assert_array_equal(whole.load(Location.of(tmp_path / "saved")).score(papers), expected)
    assert len(made) == 2 < len(whole.networks)


@pytest.mark.parametrize("form", ["flat", "trunk", "n-binary"])
def test_int8_is_near_and_independent_of_the_batch(form, fit, papers):
    settings = FORMS[form] | {"keywords": "multitask", "min_papers": 40}
    exact, small = (fit(runtime=runtime, **settings).scorer for runtime in ("torch", "onnx-int8"))
    scores = small.score(papers)
    assert 0 < abs(scores - exact.score(papers)).max() < 0.03
    np.testing.assert_allclose(np.concatenate([small.score(p) for p in papers.batches(1)]), scores, atol=1e-6)
    assert len(small.keywords(papers)) == len(papers)


def _as_worker(rank, data, schedule, folder):
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=3)
    fits.fit_network(FitContext(folder / "team", rank=rank, workers=3), data, data.columns, schedule)
    torch.distributed.destroy_process_group()


def test_workers_with_uneven_shards_take_the_steps_of_one(job, tmp_path, monkeypatch):
    """Each step holds all the papers. One worker has 3 of them, one has 10, and one has none."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    recipe = make_recipe("scihtc", LEARNS | {"epochs": 3, "keywords": "multitask"})
    folder = Location.of(tmp_path)
    data = prepare(recipe, job)[1]
    tables = list(data.train.tables())
    (folder / "a").write_table(tables[0].slice(0, 3))
    (folder / "b").write_table(tables[1])
    data = replace(data, train=TokenShards(folder, {"a": 3, "b": len(tables[1])}))
    fits.fit_network(FitContext(folder / "alone"), data, data.columns, recipe.schedule())
    torch.multiprocessing.spawn(_as_worker, (data, recipe.schedule(), folder), nprocs=3)
    alone, team = (load_arrays(folder / name / WEIGHTS) for name in ("alone", "team"))
    for name, weights in alone.items():
        np.testing.assert_allclose(team[name], weights, atol=2e-3)


def test_spark_prepares_what_plain_python_does(corpus, tmp_path):
    from hmltc.engines.spark import sequences

    found = []
    papers = Corpus.open(corpus).labelled("train")
    splitter = WordSplitter(True, 30, 5)
    for name, engine in {"spark": sequences, "plain": InProcess()}.items():
        preparation = ShardWriter(engine, Location.of(tmp_path / name), require_keywords=True)
        stems = preparation.stems(papers, splitter)
        shards = preparation.shards(papers, PaperTokenizer(splitter, stems))
        assert max(shards.sizes.values()) <= 10 < len(shards) < len(papers)
        found.append((stems.words, sorted(str(row) for t in shards.tables() for row in t.to_pylist())))
    assert found[0] == found[1]


def test_from_train_to_suggest(corpus, bert, sample, sample_rows, tmp_path, cli):
    settings = TINY | {"pretrained": bert, "keywords": "multitask", "shared_trunk": True, "min_papers": 10}
    trained = hmltc.train(corpus, out=tmp_path / "m", recipe="scihtc", settings=settings, local=True)
    assert trained["details"]["skipped_topics"]["too_deep"] == ["cs.ai.ml", "cs.ai.nlp"]
    classifier, _, _ = check_contract(tmp_path / "m", sample_rows)
    assert cli("evaluate", tmp_path / "m", corpus).code == 0
    assert cli("classify", tmp_path / "m", sample / "papers.jsonl", "--out", tmp_path / "index").code == 0
    text = sample_rows[0]["abstract"]
    found = classifier.scorer.keywords(Papers.from_dicts([{"abstract": text}]))[0]
    assert cli("suggest", tmp_path / "m", text, "--json").json["keywords"] == found


def test_few_examples_are_all_learned_from(sample, sample_rows, write_jsonl, bert, work, results, tmp_path):
    rows = [row | {"keywords": []} for row in sample_rows[:30]]
    hmltc.prepare(
        write_jsonl(tmp_path / "few.jsonl", rows), taxonomy=sample / "taxonomy.tsv", out=tmp_path / "c"
    )
    runner = LocalRunner(Location.of(tmp_path / "fits"), lambda fit: results.update({fit.name: fit}))
    job = Training(Corpus.open(tmp_path / "c"), runner, work, None)
    settings = {"pretrained": bert, "strategy": "flat", "min_papers": 1, "epochs": 4, "patience": 1}
    fitted = make_recipe("scihtc", settings).fit(job)
    assert (fitted.details["train_papers"], len(fitted.dev), results["flat"].metrics["epoch"]) == (30, 0, 4)
    with pytest.raises(InputError, match="has keywords"):
        make_recipe("scihtc", settings | {"require_keywords": True}).fit(job)


def test_faults_show_before_any_fit(corpus, tmp_path):
    def check(**settings):
        make_recipe("scihtc", settings).inputs(Corpus.open(corpus))

    with pytest.raises(InputError, match="Lower min_papers"):
        check()
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="cannot be loaded"):
            check(min_papers=1, pretrained=str(folder))
    with pytest.raises(UsageError, match=r"shared_trunk needs.*onnx-int8 needs"):
        check(strategy="flat", shared_trunk=True, encoder="bilstm", runtime="onnx-int8")


def test_loading_is_quiet_and_runs_no_code_from_the_folder(fit, papers, tmp_path, capfd):
    found = fit(strategy="flat").scorer
    found.save(Location.of(tmp_path / "m"))
    (tmp_path / "m/own.py").write_text("raise SystemExit")
    stored = json.loads((tmp_path / "m/scihtc.json").read_text())
    stored["design"]["options"]["config"]["auto_map"] = {"AutoModel": "own.Model"}
    (tmp_path / "m/scihtc.json").write_text(json.dumps(stored))
    np.testing.assert_array_equal(found.load(Location.of(tmp_path / "m")).score(papers), found.score(papers))
    assert tuple(capfd.readouterr()) == ("", "")
    (tmp_path / "m/scihtc.json").write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade hmltc"):
        found.load(Location.of(tmp_path / "m"))
