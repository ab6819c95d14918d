"""What `familiar` catches and costs, when a night's report calls for retraining, and what `themes` finds.

Each model is `fast`, trained on a part of arxiv from which something is left out. Finished corpora and models
are used again. The texts of strange-texts.tsv are model-written.
"""

import csv
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in
from threadpoolctl import threadpool_limits

import hmltc
from hmltc.scoring.drift import DriftSums, Signals, drift_report

STRANGE_TEXTS = Path(__file__).absolute().with_name("strange-texts.tsv")
DEV_PAPERS = 5000
NIGHT_SIZES = (30, 100, 300, 1000)
NIGHTS = 200
TIMED_PAPERS = 8192
TURNS = 40
HIDDEN_CATEGORIES = ("cs.RO", "physics.acc-ph", "q-bio.PE")
LAST_YEAR = 2015


def years(papers: pa.Table) -> np.ndarray:
    """An id is YYMM.NNNNN, or archive/YYMMNNN."""
    short = np.array([int(id_.rpartition("/")[2][:2]) for id_ in papers["id"].to_pylist()])
    return short + np.where(short > 90, 1900, 2000)


@dataclass(frozen=True)
class Omission:
    """What a model does not get to see."""

    name: str
    topics: tuple[str, ...] = ()  # with those below them
    last_year: int = 9999

    def hides(self, topic: str) -> bool:
        return topic in self.topics or topic.partition(".")[0] in self.topics

    def covers(self, papers: pa.Table) -> np.ndarray:
        has_topic = np.array([any(map(self.hides, labels)) for labels in papers["labels"].to_pylist()])
        return has_topic | (years(papers) > self.last_year)

    def train(self, data: Path, papers: int) -> hmltc.Classifier:
        folder = Path(self.name)
        if not (folder / "taxonomy.tsv").exists():
            folder.mkdir(exist_ok=True)
            for split, count in (("train", papers), ("dev", DEV_PAPERS)):
                table = pq.read_table(data / f"{split}.parquet")
                pq.write_table(table.filter(~self.covers(table))[:count], folder / f"{split}.parquet")
            lines = (data / "taxonomy.tsv").read_text().splitlines(keepends=True)
            kept = [line for line in lines if not self.hides(line.partition("\t")[0])]
            (folder / "taxonomy.tsv").write_text("".join(kept))
        inputs = {"dev": folder / "dev.parquet", "taxonomy": folder / "taxonomy.tsv"}
        hmltc.prepare(folder / "train.parquet", **inputs, out=folder / "corpus", reuse=True)
        hmltc.train(folder / "corpus", out=folder / "model", recipe="fast", local=True, reuse=True)
        return hmltc.load(folder / "model")


NOTHING = Omission("nothing")
BRANCH = Omission("branch", ("cs",))
YEARS = Omission("years", last_year=LAST_YEAR)
CATEGORIES = Omission("categories", HIDDEN_CATEGORIES)


def familiarity(model: hmltc.Classifier, data: Path, test: pa.Table) -> list[dict[str, Any]]:
    with STRANGE_TEXTS.open() as file:
        strange = pa.Table.from_pylist(list(csv.DictReader(file, delimiter="\t")))
    german = pq.read_table(data / "tib-sid/test.parquet").filter(pc.field("language") == "de")[:3000]
    texts = {
        "arxiv's test papers": test,
        "Their titles alone": test.select(["title"]),
        "Everyday English": strange.filter(pc.field("kind") == "everyday"),
        "Papers in 14 other languages": strange.filter(pc.field("kind") == "language"),
        "German records of tib-sid": german,
        "Their titles alone (German)": german.select(["title"]),
        "Medical papers of medline-mesh": pq.read_table(data / "medline-mesh/test.parquet"),
    }
    rows = []
    for name, papers in texts.items():
        unfamiliar = model.predict(papers)["familiar"].combine_chunks().false_count
        rows.append({"Texts": name, "Count": len(papers), "Unfamiliar": f"{unfamiliar / len(papers):.1%}"})
    return rows


def cost(model: hmltc.Classifier, test: pa.Table) -> dict[str, str]:
    """From raw texts to scores. The two ways take turns, since a machine's speed drifts by more than they differ."""
    papers = test[:TIMED_PAPERS]

    def seconds(batches: Callable[[hmltc.Papers], Iterator[Any]]) -> float:
        started = time.process_time()
        list(batches(hmltc.Papers.cleaned(papers)))
        return time.process_time() - started

    with threadpool_limits(1):
        turns = np.array(
            [[seconds(model.score_batches), seconds(model.assess_batches)] for _ in range(TURNS)]
        )
    without, with_familiar = len(papers) / np.median(turns, axis=0)
    return {
        "Papers per CPU s": f"{without:,.0f}",
        "With familiar": f"{with_familiar:,.0f}",
        "Extra time, median of the turns": f"{np.median(turns[:, 1] / turns[:, 0]) - 1:.1%}",
    }


def nights(title: str, model: hmltc.Classifier, papers: pa.Table) -> dict[str, Any]:
    """How often a night of each size, drawn from these papers, gets the verdict retrain / foreign."""
    batches = model.assess_batches(hmltc.Papers.cleaned(papers))
    records = np.concatenate([signals.records for _, _, signals in batches])
    places = model.taxonomy.id_array.take(pa.array(records["topic"], mask=records["topic"] < 0)).to_pylist()
    top_1 = np.mean(
        [place in labels for place, labels in zip(places, papers["labels"].to_pylist(), strict=True)]
    )
    row: dict[str, Any] = {"Model and new papers": title, "Top-1": f"{top_1:.2f}"}

    def report(chosen: np.ndarray) -> Any:
        return drift_report(model.profile, DriftSums.of(Signals(chosen)), model.taxonomy)

    rng = np.random.default_rng(0)
    for size in NIGHT_SIZES:
        verdicts = Counter(report(rng.choice(records, size, replace=False))["verdict"] for _ in range(NIGHTS))
        row[f"{size:,} papers"] = f"{verdicts['retrain'] / NIGHTS:.1%} / {verdicts['foreign'] / NIGHTS:.1%}"
    whole = report(records)
    print(f"{title}: {whole['summary']}", flush=True)
    return row | {"All": f"{whole['verdict']} ({len(papers):,})"}


def drift(models: dict[Omission, hmltc.Classifier], test: pa.Table) -> list[dict[str, Any]]:
    is_recent = years(test) >= LAST_YEAR + 3
    return [
        nights("Nothing left out; the test split", models[NOTHING], test),
        nights("Nothing left out; its titles alone", models[NOTHING], test.select(["title", "labels"])),
        nights(
            "No computer science; the test split without it",
            models[BRANCH],
            test.filter(~BRANCH.covers(test)),
        ),
        nights("No computer science; the test split", models[BRANCH], test),
        nights("No computer science; only those papers", models[BRANCH], test.filter(BRANCH.covers(test))),
        nights(f"Up to {LAST_YEAR}; papers of those years", models[YEARS], test.filter(~YEARS.covers(test))),
        nights(f"Up to {LAST_YEAR}; papers from {LAST_YEAR + 3} on", models[YEARS], test.filter(is_recent)),
        nights("Three categories left out; the test split", models[CATEGORIES], test),
    ]


def themes(omission: Omission, test: pa.Table) -> list[dict[str, Any]]:
    """The whole path: the test split is classified on Spark, with no labels, and its index gives the themes."""
    folder = Path(omission.name)
    collection = folder / "collection.parquet"
    pq.write_table(test.drop_columns("labels").append_column("year", pa.array(years(test))), collection)
    hmltc.classify(folder / "model", collection, out=folder / "index", keep="year")
    started = time.process_time()
    found = hmltc.themes(folder / "index", collection)["themes"]
    seconds = time.process_time() - started
    hmltc.report(folder / "index", out=folder / "report.html")
    print(f"With {omission.name} left out, themes took {seconds:.0f} CPU s.", flush=True)

    labels = dict(zip(test["id"].to_pylist(), test["labels"].to_pylist(), strict=True))
    sizes = Counter(label for own in labels.values() for label in own)
    rows = []
    for rank, theme in enumerate(found, 1):
        counts = Counter(label for paper in theme["examples"] for label in labels[paper["id"]])
        ((label, count),) = counts.most_common(1)
        rows.append(
            {
                "Rank": rank,
                "Theme": theme["name"],
                "Papers": theme["papers"],
                "Commonest label of its examples": f"{label} ({count} of {len(theme['examples'])})",
                "Hidden": f"yes, {sizes[label]} papers" if omission.hides(label) else "no",
            }
        )
    return rows


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--papers", type=int, default=30_000, help="the training papers of each model")
    options = parser.parse_args()
    work_in(options.work / f"drift-{options.papers}")
    arxiv = options.data / "arxiv"
    test_split = pq.read_table(arxiv / "test.parquet")
    trained = {each: each.train(arxiv, options.papers) for each in (NOTHING, BRANCH, YEARS, CATEGORIES)}
    print_table(familiarity(trained[NOTHING], options.data, test_split))
    print_table([cost(trained[NOTHING], test_split)])
    print_table(drift(trained, test_split))
    print_table(themes(CATEGORIES, test_split))
    print_table(themes(NOTHING, test_split))
