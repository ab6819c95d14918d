"""A library's first weeks: `train` with no setting, on 5,000 papers of which 0, 50, 200 or 1,000 have labels.

With --fit-weights it prints the fixed weights of `hmltc/models/wide/first_day.py`, from the dev splits.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in
from wide import quality

import hmltc
from hmltc.data.papers import Papers
from hmltc.models.wide import first_day
from hmltc.models.wide.examples import label_matrix, ranker_examples
from hmltc.models.wide.linear_ranker import fit_logistic

SETS = ("medline-mesh", "tib-sid", "yso-fi")
PAPERS = 5000
WEIGHT_CANDIDATES = 60_000  # of each set


def sample(file: Path, count: int) -> pa.Table:
    papers = pq.read_table(file)
    papers = papers.select(
        [name for name in ("id", "title", "abstract", "labels") if name in papers.schema.names]
    )
    return papers.take(np.random.default_rng(0).permutation(len(papers))[:count])


def train(data: Path, labelled: int) -> dict[str, Any]:
    papers = sample(data / "train.parquet", PAPERS).to_pylist()
    for paper in papers[labelled:]:
        paper["labels"] = None
    name = f"{data.name}-{labelled}"
    pq.write_table(pa.Table.from_pylist(papers), f"{name}.parquet")
    hmltc.prepare(f"{name}.parquet", taxonomy=data / "taxonomy.tsv", out=f"{name}-corpus")
    return hmltc.train(f"{name}-corpus", out=name, local=True)


def micro_f1(given: list[list[str]], labels: list[list[str]]) -> float:
    right = sum(len(set(own) & set(wanted)) for own, wanted in zip(given, labels, strict=True))
    return 2 * right / (sum(map(len, given)) + sum(map(len, labels)))


def figures(model: str, papers: pa.Table) -> dict[str, Any]:
    rows = hmltc.load(model).predict(papers.drop_columns("labels"), limit=20).to_pydict()
    labels = papers["labels"].to_pylist()
    f1 = micro_f1(rows["direct"], labels)
    best_fixed = max(
        micro_f1([ranking[:count] for ranking in rows["ranking"]], labels) for count in range(1, 21)
    )
    return {
        "nDCG@20": quality(dict(zip(rows["id"], rows["ranking"], strict=True)), papers.to_pylist())[
            "nDCG@20"
        ],
        "Micro-F1 of direct": round(100 * f1, 1),
        "Against the best fixed number": round(f1 / best_fixed, 2),
        "Papers with a topic": f"{np.mean([bool(direct) for direct in rows['direct']]):.0%}",
    }


def print_weights(sets: list[Path]) -> None:
    features = []
    is_label = []
    for data in sets:
        model = hmltc.load(train(data, 0)["out"])
        retriever = model.scorer.retriever
        papers = Papers.cleaned(sample(data / "dev.parquet", PAPERS))
        rows, marks, _ = ranker_examples(retriever, papers, label_matrix(papers, model.taxonomy))
        columns = [retriever.feature_names.index(name) for name in first_day.WEIGHTS]
        features.append(rows[:WEIGHT_CANDIDATES, columns])
        is_label.append(marks[:WEIGHT_CANDIDATES])
    prior = np.append(np.zeros(len(first_day.WEIGHTS)), -3)
    weights = fit_logistic(np.concatenate(features), np.concatenate(is_label), prior, strength=10)
    print(dict(zip([*first_day.WEIGHTS, "BIAS"], weights.round(2).tolist(), strict=True)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--labelled", nargs="+", type=int, default=(0, 50, 200, 1000))
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    parser.add_argument("--fit-weights", action="store_true")
    given = parser.parse_args()
    work_in(given.work / "first-day")
    sets = [given.data / name for name in given.sets]
    if given.fit_weights:
        print_weights(sets)
        return
    for data in sets:
        papers = sample(data / f"{given.split}.parquet", PAPERS)
        rows = []
        for labelled in given.labelled:
            trained = train(data, labelled)
            rows.append({data.name: labelled, "Recipe": trained["recipe"]} | figures(trained["out"], papers))
        print_table(rows)


if __name__ == "__main__":
    main()
