"""A full run over 200,000 papers, then a night on which 1% of them have changed."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, hmltc, print_table, work_in

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("model", type=lambda path: Path(path).absolute(), help="such as scihtc.py's `flat`")
    options = parser.parse_args()
    work_in(options.work / "nightly")
    shutil.rmtree("index", ignore_errors=True)
    papers = pa.concat_tables(map(pq.read_table, sorted(options.data.glob("arxiv/*.parquet"))))
    titles = [
        f"{title} (revised)" if n % 100 == 0 else title for n, title in enumerate(papers["title"].to_pylist())
    ]
    runs = {}
    for name, table in {
        "full": papers,
        "night": papers.drop_columns("title").append_column("title", [titles]),
    }.items():
        pq.write_table(table, "papers.parquet", row_group_size=10_000)
        runs[name] = hmltc("classify", options.model, "papers.parquet", "--out", "index")
    print_table(
        {
            "Run": name,
            "Scored": run.json["counts"]["scored"],
            "Seconds": f"{run.seconds:.0f}",
            "CPU seconds": f"{run.cpu_seconds:.0f}",
        }
        | {"Share of a full run": f"{run.seconds / runs['full'].seconds:.3f}"}
        for name, run in runs.items()
    )
