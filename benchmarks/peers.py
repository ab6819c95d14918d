"""hmltc beside Annif, fastText and scikit-learn, on the same papers and cores: quality, speed, memory and size.

The peers' models are kept in the work folder. Their speed is measured anew in each run, beside hmltc's.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, cpu_seconds, hmltc, measured, print_table, saved, work_in
from peer_models import PEERS
from sklearn.metrics import f1_score

from hmltc import load
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.scoring.decisions import Calibration, Decider, tune_thresholds

HERE = Path(__file__).absolute().parent
RATE = "Papers per CPU s"


def peers_python(environment: Path) -> Path:
    if not (environment / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [environment / "bin/pip", "install", "-qr", HERE / "peer-requirements.txt"], check=True
        )
        (environment / ".installed").touch()
    return environment / "bin/python"


def write_splits(corpus: Corpus) -> None:
    """The peers get hmltc's cleaned papers for free, with labels closed under ancestors."""
    Path("splits").mkdir(exist_ok=True)
    Path("splits/topics.json").write_text(json.dumps(corpus.taxonomy.ids))
    for split in SPLITS:
        papers, targets = next(corpus.labelled(split).examples(len(corpus.labelled(split))))
        topics = pa.ListArray.from_arrays(targets.indptr.astype(np.int32), targets.indices)
        texts = pc.binary_join_element_wise(papers.titles, papers.abstracts, " ")
        pq.write_table(pa.table({"text": texts, "topics": topics}), f"splits/{split}.parquet")


def truth(corpus: Corpus, split: str) -> np.ndarray:
    return next(corpus.labelled(split).examples(len(corpus.labelled(split))))[1].toarray() > 0


def decisions(name: str, corpus: Corpus) -> np.ndarray:
    """A peer's topics for the test papers, under the calibration and thresholds that hmltc gives its own."""
    taxonomy = corpus.taxonomy
    dev_truth = truth(corpus, "dev")
    dev = np.load(f"{name}-dev.npy").astype(np.float32)
    test = np.load(f"{name}-test.npy").astype(np.float32)
    calibration = Calibration.fit(dev, dev_truth)
    thresholds = tune_thresholds(taxonomy.raise_parents(calibration.apply(dev)), dev_truth)
    has_text = np.ones(len(test), dtype=bool)
    decider = Decider(taxonomy, thresholds)
    scores = decider.prune_dense(calibration.apply(test), has_text, taxonomy.is_leaf)
    return decider.decide(scores).topics.toarray() > 0


def row(
    name: str, corpus: Corpus, given: np.ndarray, training: list[dict[str, Any]], rate: float
) -> dict[str, Any]:
    """F1 is scikit-learn's, over the topics with at least 100 training papers."""
    large = corpus.labelled("train").topic_counts() >= 100
    expected = truth(corpus, "test")[:, large]
    found: dict[str, Any] = {"Model": name}
    for average in ("micro", "macro"):
        found[f"{average}-F1"] = round(100 * f1_score(expected, given[:, large], average=average), 1)
    found |= {
        "Training, CPU s": round(sum(job["cpu_seconds"] for job in training)),
        "Training, peak GB": round(max(job["peak_gb"] for job in training), 1),
        RATE: round(rate),
        "Model, MB": round(sum(file.stat().st_size for file in Path(name).rglob("*")) / 1e6),
    }
    print(found, file=sys.stderr)
    return found


def ours(data: Path) -> dict[str, Any]:
    train, dev, test = (data / f"{split}.parquet" for split in SPLITS)
    splits = [train, "--dev", dev, "--test", test, "--taxonomy", data / "taxonomy.tsv"]
    jobs = [hmltc("prepare", *splits, "--out", "corpus"), hmltc("train", "corpus", "--out", "hmltc")]
    print(f"prepare {jobs[0].seconds:.0f} s, train {jobs[1].seconds:.0f} s", file=sys.stderr)
    corpus = Corpus.open("corpus")
    model = load("hmltc")
    raw = pq.read_table(test)
    topics = model.predict(corpus.labelled("test").head(len(raw)))["topics"].combine_chunks()
    given = model.taxonomy.matrix(pa.ListArray.from_arrays(topics.offsets, topics.values.field("id")))
    return row(
        "hmltc",
        corpus,
        given.toarray(),
        list(map(vars, jobs)),
        len(raw) / cpu_seconds(lambda: model.predict(raw)),
    )


def theirs(name: str, python: Path) -> dict[str, Any]:
    command = [python, HERE / "peer_models.py", name]
    corpus = Corpus.open("corpus")

    def train_and_score() -> dict[str, float]:
        shutil.rmtree(name, ignore_errors=True)
        job = measured([*command, "train"])
        measured([*command, "score"])
        return {"cpu_seconds": job.cpu_seconds, "peak_gb": job.peak_gb}

    training = saved(Path(f"{name}.json"), train_and_score)
    rate = float(measured([*command, "speed"]).output.split()[-1])  # Omikuji logs to standard output.
    return row(name, corpus, decisions(name, corpus), [training], rate)


def from_cold() -> None:
    loading = "import hmltc, time; load = hmltc.load; t = time.time(); load('hmltc'); print(time.time() - t)"
    runs = {
        "--help": lambda: measured([sys.executable, "-m", "hmltc", "--help"]).seconds,
        "suggest": lambda: (
            hmltc("suggest", "hmltc", "We bound the chromatic number of planar graphs.").seconds
        ),
        "hmltc.load": lambda: measured([sys.executable, "-c", loading]).json,
    }
    print_table([{f"{name}, s": f"{np.median([run() for _ in range(3)]):.2f}" for name, run in runs.items()}])


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--set", default="arxiv", help="the data set")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    work_in(options.work / f"peers-{options.set}")
    # scikit-learn comes with hmltc, and must be the same version under Spark.
    interpreters = {
        name: peers_python(options.work / "peers-venv") for name in options.peers if name != "scikit-learn"
    }
    rows = [ours(options.data / options.set)]
    from_cold()
    write_splits(Corpus.open("corpus"))
    rows += [theirs(name, interpreters.get(name, Path(sys.executable))) for name in options.peers]
    print_table(each | {"hmltc's lead": f"{rows[0][RATE] / each[RATE]:.1f}"} for each in rows)
