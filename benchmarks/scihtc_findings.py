"""SciHTC's two findings, tried with a small BERT: that starting from the parent helps, and that keywords do.

Scores are judged as the paper judges them: each topic alone, at the threshold that its fit chose on dev.
Finished fits and figures are used again, so an interrupted run goes on where it stopped.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in
from scipy import stats
from sklearn.metrics import f1_score

import hmltc
from hmltc.core.folders import fingerprint
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.models.base import Training
from hmltc.models.plan import LocalRunner
from hmltc.models.scihtc.scihtc_recipe import SciHtcRecipe
from hmltc.scoring.evaluation.paired import paired_t_test

FLAT = {
    "pretrained": "google/bert_uncased_L-2_H-128_A-2",
    "strategy": "flat",
    "learning_rate": 1e-3,
    "batch_size": 32,
}
TOPS = {"shared_trunk": True, "top_epochs": 2, "positive_weights": [1]}
STRATEGIES = {
    "flat": FLAT,
    "n-binary": FLAT | TOPS | {"strategy": "n-binary"},
    "hierarchical": FLAT | TOPS | {"strategy": "hierarchical"},
}
KEYWORD_USES = ("none", "concat", "train-only", "multitask", "only")
SEEDS = 3
FOLDS = 5
AVERAGES = ("micro", "macro")

Figures = Mapping[str, float]


def measure(corpus: Corpus, settings: Mapping[str, Any]) -> Figures:
    """All runs share one store of fits, so a flat model is also the trunk of the other two strategies."""
    saved = Path(f"figures-{fingerprint(corpus.fingerprint, settings)}.json")
    if not saved.exists():
        job = Training(corpus, LocalRunner(Location.of("fits")), Location.of("work"), concepts=_no_concepts)
        fitted = SciHtcRecipe.parse(settings, "scihtc").fit(job)
        test = corpus.labelled("test")
        papers, targets = next(test.examples(len(test)))
        assigned = (fitted.scorer.score(papers) >= fitted.thresholds)[:, fitted.trained]
        truth = targets.toarray()[:, fitted.trained] > 0
        figures = {name: 100 * f1_score(truth, assigned, average=name, zero_division=0) for name in AVERAGES}
        saved.write_text(json.dumps(figures | {"topics": truth.shape[1]}))
    figures = json.loads(saved.read_text())
    print(corpus.folder.name, settings, figures, flush=True)
    return figures


def _no_concepts() -> Location:
    raise AssertionError("scihtc reads no concepts")


def interval(values: Sequence[float], sign: str = "") -> str:
    """The mean, with the half-width of Student's 95% interval."""
    half_width = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):{sign}.1f} ± {half_width:.1f}"


def report(runs: Mapping[str, Sequence[Figures]], pairs: Sequence[tuple[str, str]]) -> None:
    values = {(name, average): [run[average] for run in runs[name]] for name in runs for average in AVERAGES}
    print_table(
        {"Model": name, "Topics": round(np.mean([run["topics"] for run in runs[name]]))}
        | {f"{average}-F1": interval(values[name, average]) for average in AVERAGES}
        for name in runs
    )
    rows = []
    for one, other in pairs:
        row = {"Difference": f"{one} - {other}"}
        for average in AVERAGES:
            both = (values[one, average], values[other, average])
            p_value = paired_t_test(*both)
            row[f"{average}-F1"] = interval(np.subtract(*both), "+")
            row[f"p, {average}"] = "" if p_value is None else f"{p_value:.3f}"
        rows.append(row)
    print_table(rows)


def prepared(files: Sequence[Path], taxonomy: Path, out: str) -> Corpus:
    train, dev, test = files
    hmltc.prepare(train, dev=dev, test=test, taxonomy=taxonomy, out=out, reuse=True)
    return Corpus.open(out)


def strategies(data: Path, epochs: int) -> None:
    folder = data / "arxiv-acm"
    corpus = prepared([folder / f"{split}.parquet" for split in SPLITS], folder / "taxonomy.tsv", "acm")
    runs: dict[str, list[Figures]] = {name: [] for name in STRATEGIES}
    for seed in range(SEEDS):
        for name, settings in STRATEGIES.items():
            runs[name].append(measure(corpus, settings | {"epochs": epochs, "seed": seed}))
    report(runs, [("hierarchical", "flat"), ("hierarchical", "n-binary"), ("n-binary", "flat")])


def fold_corpus(data: Path, fold: int) -> Corpus:
    """Each fifth of the papers is tested once. A tenth is for dev, and the rest for training."""
    papers = pa.concat_tables(pq.read_table(data / f"arxiv-keywords/{split}.parquet") for split in SPLITS)
    tenth = (np.arange(len(papers)) - 2 * fold) % (2 * FOLDS)
    rows = {"train": tenth > 2, "dev": tenth == 2, "test": tenth < 2}
    files = [Path(f"fold-{fold}-{split}.parquet") for split in SPLITS]
    for file, split in zip(files, SPLITS, strict=True):
        if not file.exists():
            pq.write_table(papers.filter(rows[split]), file)
    return prepared(files, data / "arxiv/taxonomy.tsv", f"fold-{fold}")


def keywords(data: Path, epochs: int) -> None:
    corpora = [fold_corpus(data, fold) for fold in range(FOLDS)]
    runs: dict[str, list[Figures]] = {use: [] for use in KEYWORD_USES}
    for fold, corpus in enumerate(corpora):
        for use in KEYWORD_USES:
            runs[use].append(measure(corpus, FLAT | {"keywords": use, "epochs": epochs, "seed": fold}))
    report(runs, [*((use, "none") for use in KEYWORD_USES[1:]), ("multitask", "train-only")])


PARTS = {"strategies": strategies, "keywords": keywords}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--epochs", type=int, default=3, help="of the flat model")
    options = parser.parse_args()
    work_in(options.work / "scihtc-findings")
    for part in options.parts:
        PARTS[part](options.data, options.epochs)
