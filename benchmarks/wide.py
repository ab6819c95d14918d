"""`wide` beside Omikuji and PECOS on two large vocabularies: quality, time, memory, size and its sources' worth.

Each part saves its figures in the work folder, so an interrupted run goes on where it stopped.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, hmltc, measured, print_table, saved, work_in
from threadpoolctl import threadpool_limits
from wide_sources import without_each_source

from hmltc import Taxonomy, load
from hmltc.data.corpus import Corpus

HERE = Path(__file__).absolute().parent
SETS = ("tib-sid", "medline-mesh")

Rankings = dict[str, list[str]]


def megabytes(folder: Path) -> int:
    return round(sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6)


def prepare(data: Path) -> dict[str, float]:
    splits = ["--dev", data / "dev.parquet", "--test", data / "test.parquet"]
    job = hmltc(
        "prepare", data / "train.parquet", *splits, "--taxonomy", data / "taxonomy.tsv", "--out", "corpus"
    )
    return {"cpu_seconds": job.cpu_seconds, "peak_gb": job.peak_gb}


def run_wide(data: Path, prepared: dict[str, float]) -> dict[str, Any]:
    """With no setting given. Its speed is from raw text to finished rows."""
    training = hmltc("train", "corpus", "--out", "wide")
    assert training.json["recipe"] == "wide"
    papers = pq.read_table(data / "test.parquet", columns=["id", "title", "abstract"])
    model = load("wide")
    model.predict(papers.slice(0, 10))  # This loads the kernels.
    # One pass, since a second would find every word's stem remembered.
    with threadpool_limits(1):
        started = time.process_time()
        rows = model.predict(papers, limit=20)
        seconds = time.process_time() - started
    figures = {
        "Training, CPU s": round(prepared["cpu_seconds"] + training.cpu_seconds),
        "Training, peak GB": round(max(prepared["peak_gb"], training.peak_gb), 1),
        "Papers per CPU s": round(len(papers) / seconds),
        "Model, MB": megabytes(Path("wide")),
        "Micro-F1 of direct": round(100 * hmltc("evaluate", "wide", "corpus").json["direct_micro_f1"], 1),
        "suggest from cold, s": round(hmltc("suggest", "wide", papers["title"][0].as_py()).seconds, 1),
    }
    return {
        "figures": figures,
        "rankings": dict(zip(rows["id"].to_pylist(), rows["ranking"].to_pylist(), strict=True)),
    }


def run_omikuji() -> dict[str, Any]:
    """It gets the prepared corpus for free."""
    peer = [sys.executable, HERE / "peer_omikuji.py"]
    training = measured([*peer, "train", "corpus", "omikuji"])
    ranking = measured([*peer, "rank", "corpus", "omikuji"])
    figures = {
        "Training, CPU s": round(training.cpu_seconds),
        "Training, peak GB": round(training.peak_gb, 1),
        "Papers per CPU s": round(json.loads(ranking.output.splitlines()[-1])["papers_per_cpu_second"]),
        "Model, MB": megabytes(Path("omikuji")),
    }
    return {"figures": figures, "rankings": omikuji_rankings(Path("omikuji.npz"), Taxonomy.load("corpus"))}


def run_pecos(data: Path, python: Path) -> dict[str, Any]:
    """It gets the papers as JSON, since its environment has no Arrow."""
    for split in ("train", "test"):
        papers = pq.read_table(data / f"{split}.parquet", columns=["id", "title", "abstract", "labels"])
        Path(f"{split}.json").write_text(json.dumps(papers.to_pylist()))
    run = measured([python, HERE / "peer_pecos.py", "train.json", "test.json", "pecos-run.json"])
    result = json.loads(Path("pecos-run.json").read_text())
    result["figures"] |= {"Training, peak GB": round(run.peak_gb, 1), "Model, MB": megabytes(Path("pecos"))}
    return result


def omikuji_rankings(file: Path, taxonomy: Taxonomy) -> Rankings:
    stored = np.load(file)
    rankings = ([taxonomy.ids[column] for column in row if column >= 0] for row in stored["ranking"])
    return dict(zip(stored["ids"].tolist(), rankings, strict=True))


def quality(rankings: Rankings, papers: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over papers, against the labels of the data set's own file. None of hmltc's metrics is used."""
    discounts = 1 / np.log2(np.arange(2, 22))
    ndcg = []
    f1 = []
    for paper in papers:
        labels = set(paper["labels"])
        hits = [topic in labels for topic in rankings[paper["id"]]]
        ndcg.append(discounts[: len(hits)] @ hits / discounts[: len(labels)].sum())
        f1.append(2 * sum(hits[:5]) / (5 + len(labels)))
    return {
        "Papers": len(papers),
        "nDCG@20": round(100 * np.mean(ndcg), 1),
        "F1@5": round(100 * np.mean(f1), 1),
    }


def compare(data: Path, pecos: Path | None, omikuji: bool) -> None:
    prepared = saved(Path("prepare.json"), partial(prepare, data))
    runs = {"wide": saved(Path("wide.json"), partial(run_wide, data, prepared))}
    if omikuji:
        runs["Omikuji Bonsai"] = saved(Path("omikuji.json"), run_omikuji)
    if pecos is not None:
        runs["PECOS XR-Linear"] = saved(Path("pecos.json"), partial(run_pecos, data, pecos))
    every_paper = pq.read_table(data / "test.parquet").to_pylist()
    # `prepare` keeps one of several papers with the same text.
    kept_ids = set(Corpus.open("corpus").labelled("test").head(len(every_paper)).ids.to_pylist())
    kept = [paper for paper in every_paper if paper["id"] in kept_ids]
    print_table(
        {data.name: name} | quality(run["rankings"], kept) | run["figures"] for name, run in runs.items()
    )
    print_table(
        [{data.name: "wide, on the whole test file"} | quality(runs["wide"]["rankings"], every_paper)]
    )
    if languages := sorted({paper["language"] for paper in kept if "language" in paper}):
        print_table(
            {data.name: name, "Language": language}
            | quality(run["rankings"], [paper for paper in kept if paper["language"] == language])
            for language in languages
            for name, run in runs.items()
        )


def ranking_quality(model: str, papers: pa.Table, rows: list[dict[str, Any]]) -> dict[str, Any]:
    ranked = load(model).predict(papers, limit=20).select(["id", "ranking"]).to_pydict()
    return quality(dict(zip(*ranked.values(), strict=True)), rows)


def as_its_makers_split_it(data: Path) -> list[dict[str, Any]]:
    """`prepare` is not shown the test file, so training papers that repeat a test paper's text stay."""
    splits = [data / "train.parquet", "--dev", data / "dev.parquet"]
    hmltc("prepare", *splits, "--taxonomy", data / "taxonomy.tsv", "--out", "split/corpus")
    hmltc("train", "split/corpus", "--out", "split/model")
    papers = pq.read_table(data / "test.parquet")
    text = papers.select(["id", "title", "abstract"])
    return [{"Split": "its makers'"} | ranking_quality("split/model", text, papers.to_pylist())]


def with_metadata(data: Path) -> list[dict[str, Any]]:
    """One model that learned from `meta.parquet` too, on the test papers with their metadata and without."""
    meta = {row["id"]: row for row in pq.read_table(data / "meta.parquet").to_pylist()}
    Path("meta").mkdir(exist_ok=True)
    for split in ("train", "dev", "test"):
        rows = pq.read_table(
            data / f"{split}.parquet", columns=["id", "title", "abstract", "labels"]
        ).to_pylist()
        papers = pa.Table.from_pylist([row | meta[row["id"]] for row in rows])
        pq.write_table(papers, f"meta/{split}.parquet")
    splits = ["meta/train.parquet", "--dev", "meta/dev.parquet"]
    hmltc("prepare", *splits, "--taxonomy", data / "taxonomy.tsv", "--out", "meta/corpus")
    hmltc("train", "meta/corpus", "--out", "meta/model")
    inputs = {"its metadata": papers, "text alone": papers.select(["id", "title", "abstract"])}
    return [{"Given": name} | ranking_quality("meta/model", given, rows) for name, given in inputs.items()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument(
        "--pecos",
        type=lambda path: Path(path).absolute(),
        help="the Python that has PECOS: see peer_pecos.py",
    )
    parser.add_argument("--omikuji", action="store_true", help="which trains for half an hour on tib-sid")
    parser.add_argument("--also", nargs="+", default=(), choices=("split", "metadata", "sources"))
    given = parser.parse_args()
    for name in given.sets:
        work_in(given.work / "wide" / name)
        compare(given.data / name, given.pecos, given.omikuji)
        if "split" in given.also:
            print_table(saved(Path("split.json"), partial(as_its_makers_split_it, given.data / name)))
        if "metadata" in given.also and (given.data / name / "meta.parquet").exists():
            print_table(saved(Path("meta.json"), partial(with_metadata, given.data / name)))
        if "sources" in given.also:
            print_table(saved(Path("sources.json"), partial(without_each_source, "corpus", "sources")))


if __name__ == "__main__":
    main()
