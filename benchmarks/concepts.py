"""`hmltc concepts` on all 200,000 papers of `arxiv`, beside release 0.1.0."""

import shutil
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from measure import Measurement, arguments, hmltc, measured, print_table, work_in


def released(checkout: Path, *words: Any) -> Measurement:
    return measured(["env", f"PYTHONPATH={checkout}", sys.executable, "-m", "hmltc", *words, "--json"])


def names(folder: str) -> set[str]:
    return set(pq.read_table(f"{folder}/concepts.parquet", columns=["name"])["name"].to_pylist())


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("release", type=lambda path: Path(path).absolute(), help="a checkout of 0.1.0")
    options = parser.parse_args()
    data = options.data / "arxiv"
    shutil.rmtree(options.work / "concepts", ignore_errors=True)
    work_in(options.work / "concepts")
    papers = [data / f"{split}.parquet" for split in ("dev", "test", "train")]
    released(options.release, "prepare", *papers, "--taxonomy", data / "taxonomy.tsv", "--out", "corpus")
    now = hmltc("concepts", "corpus", "--out", "now")
    before = released(options.release, "concepts", "corpus", "--out", "before")
    print_table(
        {"Release": name}
        | run.figures()
        | {"Ratio": f"{before.seconds / run.seconds:.2f}"}
        | run.json["counts"]
        for name, run in (("This", now), ("0.1.0", before))
    )
    print(f"Concepts that both found: {len(names('now') & names('before')):,}")
