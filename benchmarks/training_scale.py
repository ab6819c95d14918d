"""Training at scale: memory from 100,000 to a million abstracts, one worker against two, and a million titles.

Each run saves its figures in the work folder, so an interrupted benchmark goes on where it stopped.
"""

import math
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, hmltc, print_table, saved, work_in
from mlflow import MlflowClient
from wide import ranking_quality

RECIPES = ("fast", "wide")
PARTS = ("memory", "workers", "titles")
SHARED_FITS = {"fast": "network", "wide": "embedding-fold-1"}
WORKERS_PAPERS = 400_000


def corpus(data: Path, papers: int) -> str:
    """`arxiv`'s training papers, repeated. Each copy has long words of its own, so the vocabulary keeps growing."""
    name = f"corpus-{papers}"
    if not Path(name, "manifest.json").exists():
        real = pq.read_table(data / "train.parquet", columns=["id", "title", "abstract", "labels"])
        Path("copies").mkdir(exist_ok=True)
        for copy in range(math.ceil(papers / len(real))):
            rows = real.slice(0, papers - copy * len(real))
            columns = {
                "id": pc.binary_join_element_wise(rows["id"], str(copy), "/"),
                "labels": rows["labels"],
            }
            for field in ("title", "abstract"):
                columns[field] = pc.replace_substring_regex(
                    rows[field], r"(\w{8})(\w\w)", rf"\1{'x' * copy}\2"
                )
            pq.write_table(pa.table(columns), f"copies/{copy}.parquet", 10_000)
        hmltc(
            "prepare",
            "copies",
            "--dev",
            data / "dev.parquet",
            "--taxonomy",
            data / "taxonomy.tsv",
            "--out",
            name,
        )
        shutil.rmtree("copies")
    return name


def train(folder: str, *words: Any) -> dict[str, Any]:
    shutil.rmtree("model", ignore_errors=True)
    run = hmltc("train", folder, "--out", "model", *words)
    client = MlflowClient("sqlite:///mlflow.db")
    experiment = client.get_run(run.json["run_id"]).info.experiment_id
    fits = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{run.json['run_id']}'")
    return {
        "figures": run.figures() | run.memory_by_role() | {"Model, MB": round(run.json["megabytes"])},
        "largest": max(run.peak_gb_by_role.values()),
        "dev": round(100 * run.json["dev"]["micro_f1"], 1),
        "fits": {fit.data.params["fit"]: fit.data.metrics["seconds"] for fit in fits},
    }


def memory(data: Path, recipe: str) -> None:
    runs = {
        papers: saved(
            Path(f"{recipe}-{papers}.json"), partial(train, corpus(data, papers), "--recipe", recipe)
        )
        for papers in (100_000, 1_000_000)
    }
    print_table(
        {recipe: f"{papers:,}"}
        | run["figures"]
        | {"Growth": f"{run['largest'] / runs[100_000]['largest']:.2f}"}
        for papers, run in runs.items()
    )


def workers(data: Path, recipe: str) -> None:
    """Each worker has one core. The time is that of the longest fit."""
    rows = []
    for count in (1, 2):
        words = ["--recipe", recipe, "--workers", count, "--cpus-per-worker", 1]
        run = saved(Path(f"{recipe}-on-{count}.json"), partial(train, corpus(data, WORKERS_PAPERS), *words))
        rows.append(
            {recipe: count, "Seconds": round(run["fits"][SHARED_FITS[recipe]], 1), "Dev F1": run["dev"]}
        )
    print_table(row | {"Speed-up": f"{rows[0]['Seconds'] / row['Seconds']:.2f}"} for row in rows)


def titles(data: Path) -> dict[str, Any]:
    if not Path("titles/manifest.json").exists():
        splits = [data / "train.parquet", "--dev", data / "dev.parquet", "--test", data / "test.parquet"]
        hmltc("prepare", *splits, "--taxonomy", data / "taxonomy.tsv", "--out", "titles")
    figures = train("titles")["figures"]
    papers = pq.read_table(data / "test.parquet")
    return figures | ranking_quality("model", papers.select(["id", "title"]), papers.to_pylist())


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--recipes", nargs="+", default=RECIPES, choices=RECIPES)
    given = parser.parse_args()
    work_in(given.work / "training-scale")
    for recipe in given.recipes:
        if "memory" in given.only:
            memory(given.data / "arxiv", recipe)
        if "workers" in given.only:
            workers(given.data / "arxiv", recipe)
    if "titles" in given.only:
        print_table([saved(Path("titles.json"), partial(titles, given.data / "yso-fi"))])


if __name__ == "__main__":
    main()
