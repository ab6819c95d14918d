"""Two Ray nodes that share only an S3 store train one model, although a worker is killed."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import hmltc
from hmltc.core.storage import Location

pytestmark = pytest.mark.cluster
TOPICS = 30


@pytest.fixture(scope="module")
def noisy_corpus(site, s3, spark, write_jsonl):
    """Few of a paper's words are its topic's, so that a worse fit would show."""
    rng = np.random.default_rng(0)
    own_words = rng.integers(3000, size=(TOPICS, 150))
    rows = []
    for number, topic in enumerate(rng.integers(TOPICS, size=8000)):
        words = rng.permutation([*rng.choice(own_words[topic], 4), *rng.integers(3000, size=12)])
        rows.append({"id": str(number), "title": " ".join(f"w{n}" for n in words), "labels": [f"t{topic}"]})
    taxonomy = site.folder / "taxonomy.tsv"
    taxonomy.write_text("id\tname\n" + "".join(f"t{topic}\tTopic {topic}\n" for topic in range(TOPICS)))
    corpus = site.folder / "corpus"
    hmltc.prepare(write_jsonl(site.folder / "papers.jsonl", rows), taxonomy=taxonomy, out=corpus)
    Location.of(corpus).copy_to(Location.of(s3("corpus")))
    return corpus


@pytest.mark.parametrize(("recipe", "fit"), [("fast", "network"), ("wide", "embedding-fold-1")])
def test_it_is_as_accurate_as_on_one_machine(site, s3, noisy_corpus, address, recipe, fit):
    script = Path(__file__).with_name("killed_training.py")
    output = site.run(
        recipe, sys.executable, script, s3("corpus"), s3(recipe), recipe, fit, RAY_ADDRESS=address
    )
    assert 0 < float(re.search(r"resumed at (\S+)", output)[1]) <= 0.51

    alone = site.folder / f"{recipe}-alone"
    hmltc.train(noisy_corpus, out=alone, recipe=recipe, settings={"epochs": 8}, local=True)
    expected, found = (hmltc.evaluate(model, noisy_corpus)["ndcg_at_5"] for model in (alone, s3(recipe)))
    assert 0.5 < expected < 0.99
    assert found == pytest.approx(expected, abs=0.015)
