"""`classify` in bulk beside scikit-learn under spark_udf, and what later nights and their exports cost."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import Measurement, arguments, hmltc, measured, print_table, work_in
from peer_models import ScikitLearn
from recombined import collection

from hmltc import Taxonomy

HERE = Path(__file__).absolute().parent
CHANGED_SHARE = 0.01
TINY = 100  # papers; a command on so few measures what it costs to start


def noted(name: str, run: Measurement) -> Measurement:
    print(f"{name}: {run.seconds:.1f} s", file=sys.stderr, flush=True)
    return run


def middle(runs: list[Measurement]) -> Measurement:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def export(index: str) -> Measurement:
    """The file is then removed, as after a load. The first export of changes is that of the whole index."""
    run = hmltc("export", index, "--to", "jsonl", "--out", "topics.jsonl", "--changed")
    Path("topics.jsonl").unlink()
    return run


def write_delta(papers: Path, night: int) -> Path:
    """New titles for papers drawn at random from every file, so that no file of the index is left alone."""
    rng = np.random.default_rng(night)
    changes = []
    for file in sorted(papers.iterdir()):
        table = pq.read_table(file, columns=["id", "title", "abstract"])
        drawn = table.take(rng.choice(len(table), max(1, round(CHANGED_SHARE * len(table))), replace=False))
        titles = pc.binary_join_element_wise(f"Revision {night} of the study", drawn["title"], ": ")
        changes.append(drawn.set_column(1, "title", titles))
    pq.write_table(pa.concat_tables(changes), "delta.parquet")
    return Path("delta.parquet")


def nights(model: Path, papers: Path, index: str, repeats: int) -> dict[str, Measurement]:
    """An index's first run and full export, snapshots with no change, and deltas with their exports."""

    def classify(*words: Any) -> Measurement:
        return hmltc("classify", model, *words, "--out", index)

    runs = {"full": noted(f"{index}, full", classify(papers))}
    runs["export"] = noted(f"{index}, export", export(index))
    runs["same"] = noted(f"{index}, same", middle([classify(papers) for _ in range(repeats)]))
    runs["rewritten"] = noted(f"{index}, rewritten", classify(rewritten(papers, Path(f"{index}-rewritten"))))
    deltas = []
    exports = []
    for night in range(repeats):
        deltas.append(noted(f"{index}, delta", classify(write_delta(papers, night), "--delta")))
        exports.append(noted(f"{index}, changed", export(index)))
    return runs | {"delta": middle(deltas), "changed": middle(exports)}


def rewritten(papers: Path, folder: Path) -> Path:
    """The same papers in other bytes, as a catalogue gives them whose every export differs."""
    folder.mkdir()
    for file in sorted(papers.iterdir()):
        pq.write_table(
            pq.read_table(file), folder / file.name, 8_000, compression="zstd", compression_level=2
        )
    return folder


def baseline(data: Path, papers: Path, most_trained_on: int) -> Measurement:
    """The peer of peers.py, trained here on the same papers."""
    taxonomy = Taxonomy.load(data / "taxonomy.tsv")
    train = pq.read_table(data / "train.parquet").slice(0, most_trained_on)
    texts = pc.binary_join_element_wise(train["title"], train["abstract"], " ", null_handling="skip")
    closed = (taxonomy.matrix(train["labels"].combine_chunks()) @ taxonomy.lineage).tolil()
    for folder in ("splits", "scikit-learn"):
        Path(folder).mkdir()
    Path("splits/topics.json").write_text(json.dumps(taxonomy.ids))
    ScikitLearn.train(Path("scikit-learn"), texts.to_pylist(), list(closed.rows), len(taxonomy))
    command = [sys.executable, HERE / "peer_spark.py"]
    measured([*command, "save"])
    return noted("baseline", measured([*command, papers, "baseline-topics"]))


def share_row(
    job: str, run: Measurement, start: Measurement, full: Measurement, full_start: Measurement
) -> Any:
    past_start = max(0, run.seconds - start.seconds)
    return {
        "Job": job,
        "Seconds": f"{run.seconds:.1f}",
        "Share": f"{run.seconds / full.seconds:.3f}",
        "Start, s": f"{start.seconds:.1f}",
        "Past the start, s": f"{past_start:.1f}",
        "Share past the start": f"{past_start / (full.seconds - full_start.seconds):.3f}",
    }


def print_nights(runs: dict[str, Measurement], starts: dict[str, Measurement]) -> None:
    scored = runs["delta"].json["counts"]["scored"]
    jobs = {
        "full": "A full run",
        "delta": f"`--delta`, {scored:,} papers scored",
        "same": "The same snapshot again",
        "rewritten": "A snapshot in which every file's bytes differ, and no paper",
    }
    print_table(
        share_row(job, runs[key], starts[key], runs["full"], starts["full"]) for key, job in jobs.items()
    )
    jobs = {
        "export": "A full export",
        "changed": f"`export --changed`, {runs['changed'].json['papers']:,} papers",
    }
    print_table(
        share_row(job, runs[key], starts[key], runs["export"], starts["export"]) for key, job in jobs.items()
    )
    print_table(_stages(key, runs[key]) for key in ("full", "delta", "same", "rewritten"))


def _stages(name: str, run: Measurement) -> dict[str, Any]:
    stages = run.json["stage_seconds"]
    rest = round(run.seconds - sum(stages.values()), 1)
    return {"Seconds of": name} | stages | {"Python, MLflow and publishing": rest}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("model", type=lambda path: Path(path).absolute(), help="`fast`, trained on arxiv")
    parser.add_argument("--papers", type=int, default=2_000_000)
    parser.add_argument(
        "--no-baseline", action="store_true", help="leave out scikit-learn, which takes longest"
    )
    parser.add_argument("--repeats", type=int, default=3, help="of each short command; the median counts")
    options = parser.parse_args()
    source = options.data / "arxiv"
    sizes = {"tiny": TINY, "tenth": options.papers // 10, "index": options.papers}
    papers = {name: collection(source, options.work / "recombined", size) for name, size in sizes.items()}
    shutil.rmtree(options.work / "nightly", ignore_errors=True)
    work_in(options.work / "nightly")

    hmltc("classify", options.model, papers["tiny"], "--out", "warm-up")  # compiles, and makes MLflow's store
    starts = nights(options.model, papers["tiny"], "tiny", options.repeats)
    tenth = noted("tenth", hmltc("classify", options.model, papers["tenth"], "--out", "tenth"))
    runs = nights(options.model, papers["index"], "index", options.repeats)
    print_nights(runs, starts)
    print_table(
        {"Papers": f"{sizes[name]:,}"}
        | run.figures()
        | run.memory_by_role()
        | {"Peak, against a tenth": f"{run.peak_gb / tenth.peak_gb:.2f}"}
        for name, run in (("tenth", tenth), ("index", runs["full"]))
    )
    if not options.no_baseline:
        bulk = {"hmltc classify": runs["full"]}
        bulk["scikit-learn under spark_udf"] = baseline(source, papers["index"], options.papers)
        print_table(
            {"Job": name} | run.figures() | {"Ratio": f"{run.seconds / runs['full'].seconds:.2f}"}
            for name, run in bulk.items()
        )
