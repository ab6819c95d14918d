"""The main flow with default settings: quality, time and memory, and scoring speed beside scikit-learn's."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from measure import arguments, cpu_seconds, hmltc, print_table, work_in
from sklearn.feature_extraction.text import TfidfVectorizer

from hmltc import load


def flow(data: Path) -> None:
    corpus, model, index = (f"{data.name}-{part}" for part in ("corpus", "model", f"index-{time.time_ns()}"))
    splits = ["--dev", data / "dev.parquet", "--test", data / "test.parquet"]
    jobs = {
        "prepare": [data / "train.parquet", *splits, "--taxonomy", data / "taxonomy.tsv", "--out", corpus],
        "train": [corpus, "--out", model],
        "evaluate": [model, corpus],
        "classify": [model, data / "*.parquet", "--out", index],
    }
    done = {job: hmltc(job, *words) for job, words in jobs.items()}
    figures = done["evaluate"].json
    micro, macro = figures["micro_f1"], figures["macro_f1"]
    print(f"{data.name}: micro-F1 {micro:.4f}, macro-F1 {macro:.4f}, {figures['topics']} topics\n")
    print_table(
        {"Job": job, "Seconds": f"{m.seconds:.0f}", "Peak GB": f"{m.peak_gb:.1f}"} for job, m in done.items()
    )


def speed(data: Path) -> None:
    """Speed does not depend on the weights' values, so the linear model is given random ones."""
    classifier, test = load(f"{data.name}-model"), pq.read_table(data / "test.parquet")
    train, texts = (
        [f"{r['title']} {r['abstract']}" for r in t.to_pylist()]
        for t in (pq.read_table(data / "train.parquet"), test)
    )
    vectoriser = TfidfVectorizer(
        ngram_range=(1, 2), min_df=5, sublinear_tf=True, stop_words="english", dtype=np.float32
    ).fit(train)
    weights = np.random.default_rng(0).random(
        (len(vectoriser.vocabulary_), len(classifier.taxonomy)), np.float32
    )
    ours, theirs = (
        rate(lambda: classifier.predict(test), len(test)),
        rate(lambda: vectoriser.transform(texts) @ weights > 0, len(test)),
    )
    print(f"Papers per CPU second: hmltc {ours:,.0f}, scikit-learn {theirs:,.0f}: {ours / theirs:.1f} times")


def rate(work: Callable[[], object], papers: int) -> float:
    return papers / cpu_seconds(work)


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    work_in(options.work / "supervised")
    flow(options.data / "arxiv-acm")
    flow(options.data / "arxiv")
    speed(options.data / "arxiv")
