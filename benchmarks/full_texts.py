"""`wide` on texts that are longer or shorter than those it learned from.

Two models learn from `medline-mesh`, one with its abstracts and one from titles alone. Each is given the titles,
abstracts and bodies of `pmc-mesh`. With --fit-weights it prints the weights of `hmltc/models/wide/long_texts.py`,
from the dev split.
"""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in
from wide import quality

import hmltc
from hmltc.data.papers import Papers
from hmltc.models.wide.examples import label_matrix
from hmltc.models.wide.on_dev import passage_examples

LEARNED_FROM = {"abstracts": ["title", "abstract"], "titles": ["title"]}
GIVEN = {
    "Title": ["title"],
    "With abstract": ["title", "abstract"],
    "With body": ["title", "abstract", "body"],
    "Body alone": ["body"],
}


def trained(data: Path, name: str) -> hmltc.Classifier:
    if not Path(name, "manifest.json").exists():
        for split in ("train", "dev"):
            papers = pq.read_table(data / f"{split}.parquet", columns=["id", "labels", *LEARNED_FROM[name]])
            pq.write_table(papers, f"{split}.parquet")
        hmltc.prepare(
            "train.parquet", dev="dev.parquet", taxonomy=data / "taxonomy.tsv", out=f"{name}-corpus"
        )
        hmltc.train(f"{name}-corpus", out=name, local=True)
    return hmltc.load(name)


def print_weights(model: hmltc.Classifier, data: Path) -> None:
    """To a model of titles, the abstracts of its own collection are long texts too."""
    papers = Papers.cleaned(pq.read_table(data / "pmc-mesh/dev.parquet"))
    long_texts = model.scorer.long_texts
    if long_texts.titles_only:
        papers = Papers.concat(
            [papers, Papers.cleaned(pq.read_table(data / "medline-mesh/dev.parquet")[:400])]
        )
    examples = passage_examples(model.scorer, papers, label_matrix(papers, model.taxonomy))
    print(np.round(long_texts.fitted(*examples).weights, 2).tolist())


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    parser.add_argument("--fit-weights", action="store_true")
    given = parser.parse_args()
    work_in(given.work / "full-texts")
    papers = pq.read_table(given.data / f"pmc-mesh/{given.split}.parquet")
    rows = []
    for name in LEARNED_FROM:
        model = trained(given.data / "medline-mesh", name)
        if given.fit_weights:
            print_weights(model, given.data)
            continue
        row = {"nDCG@20, learned from": name}
        for heading, fields in GIVEN.items():
            ranked = model.predict(papers.select(["id", *fields]), limit=20).to_pydict()
            row[heading] = quality(
                dict(zip(ranked["id"], ranked["ranking"], strict=True)), papers.to_pylist()
            )["nDCG@20"]
        rows.append(row)
    if rows:
        print_table(rows)


if __name__ == "__main__":
    main()
