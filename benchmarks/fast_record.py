"""`fast` with untouched defaults on the whole record: arXiv's metadata, Chinese abstracts and full texts.

Each part keeps its corpora and models in the work folder, and a second run only measures.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, cpu_seconds, print_table, work_in

import hmltc
from hmltc.data.taxonomy import Taxonomy

TEXT = ["id", "labels", "title", "abstract"]
LAST_EARLIER_YEAR = 2017
MESH_TOPICS = 600


def trained(name: str, taxonomy: Path, train: Callable[[], pa.Table], dev: Callable[[], pa.Table]) -> str:
    if not Path(name, "manifest.json").exists():
        pq.write_table(train(), "train.parquet")
        pq.write_table(dev(), "dev.parquet")
        hmltc.prepare("train.parquet", dev="dev.parquet", taxonomy=taxonomy, out=f"{name}-corpus")
        hmltc.train(f"{name}-corpus", out=name, local=True)
    return name


def evaluated(model: str, papers: pa.Table) -> hmltc.EvaluateResult:
    pq.write_table(papers, "measured.parquet")
    return hmltc.evaluate(model, "measured.parquet")


def arxiv(data: Path, split: str, years: Sequence[int] = range(3000)) -> pa.Table:
    papers = pq.read_table(data / f"arxiv/{split}.parquet", columns=TEXT)
    metadata = pq.read_table(data / "arxiv/meta.parquet")
    metadata = metadata.take(pc.index_in(papers["id"], value_set=metadata["id"].combine_chunks()))
    for name in ("authors", "venue", "year"):
        papers = papers.append_column(name, metadata[name])
    return papers.filter(np.isin(papers["year"].to_numpy(), years))


def print_fields(model: str, papers: pa.Table, given: dict[str, list[str]]) -> None:
    classifier = hmltc.load(model)
    rows = []
    for name, columns in given.items():
        chosen = papers.select(columns)
        result = evaluated(model, chosen)
        rows.append(
            {
                "Given": name,
                "Micro-F1": f"{100 * result['micro_f1']:.1f}",
                "Macro-F1": f"{100 * result['macro_f1']:.1f}",
                "Direct F1": f"{100 * result['direct_micro_f1']:.1f}",
                "Calibration error": f"{result['direct_calibration_error']:.3f}",
                "Papers per CPU s": round(len(chosen) / cpu_seconds(partial(classifier.predict, chosen))),
            }
        )
    print_table(rows)


def metadata(data: Path) -> None:
    model = trained(
        "arxiv", data / "arxiv/taxonomy.tsv", partial(arxiv, data, "train"), partial(arxiv, data, "dev")
    )
    papers = arxiv(data, "test")
    given = {
        "Title": TEXT[:3],
        "Text": TEXT,
        "Text and authors": [*TEXT, "authors"],
        "All": papers.column_names,
    }
    print_fields(model, papers, given)


def by_time(data: Path) -> None:
    """The model knows only earlier papers, as a library's does."""
    train, dev = (partial(arxiv, data, name, range(LAST_EARLIER_YEAR + 1)) for name in ("train", "dev"))
    model = trained("arxiv-earlier", data / "arxiv/taxonomy.tsv", train, dev)
    papers = arxiv(data, "test", range(LAST_EARLIER_YEAR + 1, 3000))
    print_fields(model, papers, {"Text": TEXT, "All": papers.column_names})


def chinese(data: Path) -> None:
    def read(name: str) -> pa.Table:
        return pq.read_table(data / f"csl/{name}.parquet")

    rows = []
    for name in ("train", "train-8"):
        model = trained(f"csl-{name}", data / "csl/taxonomy.tsv", partial(read, name), partial(read, "dev"))
        rows.append(
            {"Learned from": name, "Top-1": f"{evaluated(model, read('test'))['top_1_accuracy']:.3f}"}
        )
    print_table(rows)


def full_texts(data: Path) -> None:
    """MeSH is too large for `fast`, so this keeps its commonest headings, as a flat list."""
    mesh = Taxonomy.load(data / "medline-mesh/taxonomy.tsv")
    counts = pc.value_counts(
        pq.read_table(data / "medline-mesh/train.parquet")["labels"].combine_chunks().flatten()
    )
    kept = counts.sort("descending", by="counts").field("values")[:MESH_TOPICS].to_pylist()
    Path("headings.tsv").write_text("id\tname\n" + "".join(f"{id_}\t{mesh[id_].name}\n" for id_ in kept))

    def read(name: str, columns: list[str]) -> pa.Table:
        papers = pq.read_table(data / f"{name}.parquet", columns=columns)
        labels = [list(set(own) & set(kept)) for own in papers["labels"].to_pylist()]
        return papers.drop_columns("labels").append_column("labels", pa.array(labels))

    given = {
        "Title": TEXT[:3],
        "With abstract": TEXT,
        "With body": [*TEXT, "body"],
        "Body alone": [*TEXT[:2], "body"],
    }
    rows = []
    for name, learned in {"abstracts": TEXT, "titles": TEXT[:3]}.items():
        train, dev = (partial(read, f"medline-mesh/{part}", learned) for part in ("train", "dev"))
        model = trained(f"mesh-{name}", Path("headings.tsv"), train, dev)
        results = {
            label: evaluated(model, read("pmc-mesh/test", columns)) for label, columns in given.items()
        }
        f1 = {f"{label}, F1": f"{100 * result['direct_micro_f1']:.1f}" for label, result in results.items()}
        rows.append({"Learned from": name} | f1)
    print_table(rows)


PARTS = {part.__name__: part for part in (metadata, by_time, chinese, full_texts)}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    work_in(options.work / "fast-record")
    for part in options.only:
        PARTS[part](options.data)
