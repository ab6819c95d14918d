"""`fast` in process, from raw text to rows: against release 0.1.0 and scikit-learn, and against the memory's limit.

The contestants take turns, each in a process of its own, so that a busy machine slows them all alike. Give a
model that 0.1.0 trained, which both releases can load.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import cpu_seconds, print_table
from threadpoolctl import threadpool_limits

import hmltc
from hmltc.data.papers import Papers

HERE = Path(__file__).absolute().parent
CACHE_LINE = 64


def texts_of(papers: Papers) -> list[str]:
    return pc.binary_join_element_wise(papers.titles, papers.abstracts, " ").to_pylist()


def scikit_learn(options: argparse.Namespace, raw: pa.Table) -> Callable[[], object]:
    """The peer of `peers.py`, which gets clean text for free and gives no rows."""
    from peer_models import ScikitLearn

    taxonomy = hmltc.load(options.model).taxonomy
    train = Papers.cleaned(pq.read_table(options.train))
    targets = taxonomy.closed(taxonomy.matrix(train.labels))
    labels = [row.tolist() for row in np.split(targets.indices, targets.indptr[1:-1])]
    with tempfile.TemporaryDirectory() as folder:
        ScikitLearn.train(Path(folder), texts_of(train), labels, len(taxonomy))
        peer = ScikitLearn(Path(folder))
    texts = texts_of(Papers.cleaned(raw))
    return lambda: np.nonzero(peer.scores(texts) >= 0.5)


def packed_candidates(options: argparse.Namespace, raw: pa.Table) -> Callable[[], object]:
    """What the pandas UDF of `classify` does with a batch."""
    from hmltc.scoring.decisions import pack

    model = hmltc.load(options.model)
    return lambda: [pack(scores) for _, scores in model.score_batches(Papers.cleaned(raw))]


def predict(options: argparse.Namespace, raw: pa.Table) -> Callable[[], object]:
    return partial(hmltc.load(options.model).predict, raw)


WORK = {"predict": predict, "candidates": packed_candidates, "scikit-learn": scikit_learn}


def take_turns(options: argparse.Namespace, raw: pa.Table) -> None:
    """Print the CPU seconds of one run for each line of standard input."""
    work = WORK[options.contestant](options, raw)
    threadpool_limits(1)
    work()
    for _ in sys.stdin:
        started = time.process_time()
        work()
        print(time.process_time() - started, flush=True)


def race(options: argparse.Namespace, papers: int) -> float:
    """Print each contestant's rate, and give that of `predict`."""
    contestants = {"predict": ("predict", HERE.parent), "packed candidates": ("candidates", HERE.parent)}
    if options.release:
        contestants["predict of 0.1.0"] = ("predict", options.release)
    if options.train:
        contestants["scikit-learn"] = ("scikit-learn", HERE.parent)
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    with ExitStack() as stack:
        processes = {}
        for name, (work, checkout) in contestants.items():
            command = [sys.executable, *sys.argv, "--contestant", work]
            environment = os.environ | {"PYTHONPATH": str(checkout)}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes[name] = stack.enter_context(subprocess.Popen(command, env=environment, **pipes))
        for _ in range(options.rounds):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                seconds[name].append(float(process.stdout.readline()))
    print_table(
        {
            "Work": name,
            "Papers per CPU s, median": round(papers / np.median(times)),
            "best": round(papers / min(times)),
            "Times the cost of predict, median": f"{np.median(np.divide(times, seconds['predict'])):.1f}",
        }
        for name, times in seconds.items()
    )
    return papers / min(seconds["predict"])


def bytes_per_paper(model: hmltc.Classifier, raw: pa.Table) -> dict[str, float]:
    """What scoring must read. Memory moves in cache lines, so each table is counted in those."""
    from hmltc.features.terms import Terms

    papers = Papers.cleaned(raw)
    scorer = model.scorer
    terms = scorer.vocabulary.vectors(papers).indices.astype(np.int64)
    touched = {
        "Text": sum(pc.sum(pc.binary_length(raw[name])).as_py() for name in ("title", "abstract")),
        "Look-ups": CACHE_LINE * len(Terms.of(papers, scorer.tokeniser).keys),
    }
    for name, table in {"Linear rows": scorer.linear, "Network rows": scorer.network}.items():
        width = table.rows.shape[1]
        starts = terms[terms < len(table.rows)] * width
        touched[name] = CACHE_LINE * ((starts + width - 1) // CACHE_LINE - starts // CACHE_LINE + 1).sum()
    return {name: total / len(raw) for name, total in touched.items()}


def bandwidth() -> float:
    """The bytes a second that one core reads in order from an array far larger than any cache."""
    array = np.ones(2**30 // 8, np.int64)
    return array.nbytes / cpu_seconds(partial(np.bitwise_or.reduce, array))


def ceiling(options: argparse.Namespace, raw: pa.Table, rate: float) -> None:
    touched = bytes_per_paper(hmltc.load(options.model), raw)
    total = sum(touched.values())
    bytes_per_second = bandwidth()
    print_table([{f"{name}, bytes": round(size) for name, size in (touched | {"All": total}).items()}])
    limits = {
        "Memory, GB/s on one core": f"{bytes_per_second / 1e9:.1f}",
        "Ceiling with nothing cached, papers/s": round(bytes_per_second / total),
        "Reached at best": f"{rate * total / bytes_per_second:.0%}",
    }
    print_table([limits])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model of the recipe fast")
    parser.add_argument("papers", help="a Parquet file with the columns title and abstract")
    parser.add_argument("--release", type=Path, help="a checkout of 0.1.0")
    parser.add_argument("--train", help="a Parquet file of labelled papers, to train scikit-learn's model")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--contestant", choices=WORK, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    table = pq.read_table(arguments.papers)
    if arguments.contestant:
        take_turns(arguments, table)
    else:
        ceiling(arguments, table, race(arguments, len(table)))
