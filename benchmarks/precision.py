"""Whether `--precision` keeps its promise on a test split, and whether the rows' estimates are right.

    python benchmarks/precision.py medline/model medline/corpus tib/model tib/corpus --foreign books.mrc

Each model scores its corpus's test split once. One that reads metadata is also given the papers without it.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from measure import print_table
from scipy import sparse

import hmltc
from hmltc.data.corpus import Corpus
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.features.csr import row_numbers, select, values_at, with_values
from hmltc.scoring.decisions import Decisions, Policy, Scores, most_specific
from hmltc.scoring.evaluation.confidence import calibration_error
from hmltc.scoring.evaluation.counts import Counts, ratio

PRECISIONS = (0.7, 0.8, 0.9)
BLOCKED_LEAVES = 5
MAX_TOPICS = 2
RECALL = 0.5


@dataclass(frozen=True)
class Scored:
    name: str
    model: hmltc.Classifier
    papers: hmltc.Papers
    scores: Scores
    familiar: pa.BooleanArray
    labels: sparse.csr_array

    @classmethod
    def of(cls, name: str, model: hmltc.Classifier, papers: hmltc.Papers) -> "Scored":
        _, scores, signals = zip(*model.assess_batches(papers), strict=True)
        familiar = pa.concat_arrays([each.familiar for each in signals])
        return cls(
            name, model, papers, Scores.concat(list(scores)), familiar, model.taxonomy.matrix(papers.labels)
        )

    def decide(self, **settings: Any) -> Decisions:
        return Policy(self.model.decider, self.model.taxonomy, **settings).decide(self.scores, self.familiar)

    def counts(self, decisions: Decisions) -> Counts:
        return Counts.per_paper(self.labels, decisions.direct.astype(bool))


def promises(test: Scored) -> Iterator[dict[str, Any]]:
    taxonomy = test.model.taxonomy
    commonest = np.argsort(-test.model.facts.own_papers * taxonomy.is_leaf)[:BLOCKED_LEAVES]
    others = {
        f"{BLOCKED_LEAVES} commonest leaves blocked": {
            "blocked": tuple(taxonomy.id_array.take(commonest).to_pylist())
        },
        f"With --max-topics {MAX_TOPICS}": {"max_topics": MAX_TOPICS},
        f"With --recall {RECALL}": {"recall": RECALL},
    }

    def accepted(precision: float, **settings: Any) -> Counts:
        decisions = test.decide(precision=precision, **settings)
        return test.counts(decisions).among(decisions.accepted)

    def precision_of(counts: Counts) -> str:
        return (
            f"{counts.right.sum() / counts.assigned.sum():.3f}" if len(counts.assigned) else "none accepted"
        )

    for precision in PRECISIONS:
        counts = accepted(precision)
        yield {
            "Test split": test.name,
            "Asked for": precision,
            "Precision": precision_of(counts),
            "Papers accepted": f"{len(counts.assigned) / len(test.papers):.1%}",
            "Recall": f"{counts.right.sum() / test.labels.nnz:.1%}",
            **{
                heading: precision_of(accepted(precision, **settings)) for heading, settings in others.items()
            },
        }


def estimates(test: Scored) -> dict[str, Any]:
    """At the model's own thresholds."""
    decisions = test.decide()
    direct = with_values(decisions.direct, decisions.direct_scores)
    specific = most_specific(decisions.direct, test.model.taxonomy)
    beside_narrower = select(direct, ~values_at(specific, row_numbers(direct), direct.indices))
    counts = test.counts(decisions)
    titles = test.model.predict(test.papers.table.select(["title"])[:5000])["familiar"].combine_chunks()
    return {
        "Test split": test.name,
        "Calibration error": f"{calibration_error(direct, test.labels):.3f}",
        "Beside a narrower heading": (
            f"{calibration_error(beside_narrower, test.labels):.3f} ({beside_narrower.nnz:,} headings)"
            if beside_narrower.nnz
            else "none"
        ),
        "expected_recall's correlation": (
            f"{np.corrcoef(decisions.expected_recall, ratio(counts.right, counts.gold))[0, 1]:.3f}"
        ),
        "Unfamiliar": f"{test.familiar.false_count / len(test.papers):.1%}",
        "Of titles alone": f"{titles.false_count / len(titles):.1%}",
    }


def foreign(test: Scored, file: Path) -> dict[str, Any]:
    """The records of another field that a catalogue format would give a heading by default."""
    papers = hmltc.read(file)
    rows = test.model.predict(papers).to_pylist()
    titles = [
        paper["title"]
        for paper, row in zip(papers, rows, strict=True)
        if row["direct"] and row["familiar"] is not False
    ]
    return {
        "Model": test.name,
        "Records": len(papers),
        "Get a heading": len(titles),
        "The first of them": "; ".join(titles[:5]),
    }


def test_splits(model_folder: Path, corpus_folder: Path) -> Iterator[Scored]:
    model = hmltc.load(model_folder)
    split = Corpus.open(corpus_folder).labelled("test")
    papers = split.head(len(split))
    name = corpus_folder.absolute().parent.name
    yield Scored.of(name, model, papers)
    if set(model.fields) & set(METADATA_FIELDS):
        text_alone = hmltc.Papers.of(papers.table.drop_columns(list(METADATA_FIELDS)))
        yield Scored.of(f"{name}, text alone", model, text_alone)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", metavar="MODEL CORPUS")
    parser.add_argument(
        "--foreign", type=Path, metavar="FILE", help="records of another field than the first model's"
    )
    options = parser.parse_args()
    if len(options.folders) % 2:
        parser.error("give a corpus after each model")
    pairs = zip(options.folders[::2], options.folders[1::2], strict=True)
    tests = [test for pair in pairs for test in test_splits(*pair)]
    print_table(row for test in tests for row in promises(test))
    print_table(map(estimates, tests))
    if options.foreign:
        print_table([foreign(tests[0], options.foreign)])
