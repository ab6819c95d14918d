"""Omikuji set as Bonsai, on the terms of `fast`. Run by wide.py, in a process of its own.

Usage: peer_omikuji.py train|rank CORPUS FOLDER
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import omikuji
from scipy import sparse

from hmltc.data.corpus import Corpus
from hmltc.features.vocabulary import Vocabulary

TERMS = 300_000
RANKED = 20


def train(corpus: Corpus, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    training = corpus.labelled("train")
    papers = training.head(len(training))
    vocabulary = Vocabulary.learn(papers.batches(2048), TERMS)
    np.savez(folder / "terms.npz", keys=vocabulary.keys, weights=vocabulary.weights)
    table = folder / "train.txt"
    write_table(table, vocabulary.vectors(papers), corpus.taxonomy.matrix(papers.labels))

    settings = omikuji.Model.default_hyper_param()
    settings.n_trees = 3
    settings.cluster_k = 100
    settings.cluster_balanced = False
    settings.max_depth = 3
    omikuji.Model.train_on_data(str(table), settings).save(str(folder / "model"))
    table.unlink()


def write_table(file: Path, vectors: sparse.csr_array, labels: sparse.csr_array) -> None:
    """The format of the Extreme Classification Repository."""
    usable = np.flatnonzero(np.diff(vectors.indptr))
    with file.open("w") as table:
        print(len(usable), vectors.shape[1], labels.shape[1], file=table)
        for row in usable:
            topics = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
            terms = (f"{term}:{value:.5f}" for term, value in entries(vectors, row))
            print(",".join(map(str, topics)), *terms, file=table)


def entries(vectors: sparse.csr_array, row: int) -> list[tuple[int, float]]:
    span = slice(vectors.indptr[row], vectors.indptr[row + 1])
    return list(zip(vectors.indices[span].tolist(), vectors.data[span].tolist(), strict=True))


def rank(corpus: Corpus, folder: Path) -> None:
    """Save the ranking of each test paper, and print the papers per CPU second."""
    vocabulary = Vocabulary(**np.load(folder / "terms.npz"))
    model = omikuji.Model.load(str(folder / "model"))
    model.densify_weights(0.05)
    test = corpus.labelled("test")
    papers = test.head(len(test))
    ranking = np.full((len(papers), RANKED), -1)

    started = time.process_time()
    vectors = vocabulary.vectors(papers)
    for row in range(len(papers)):
        topics = [topic for topic, _ in model.predict(entries(vectors, row), top_k=RANKED)]
        ranking[row, : len(topics)] = topics
    seconds = time.process_time() - started

    np.savez(folder.with_suffix(".npz"), ids=papers.ids.to_pylist(), ranking=ranking)
    print(json.dumps({"papers_per_cpu_second": len(papers) / seconds}))


if __name__ == "__main__":
    action = {"train": train, "rank": rank}[sys.argv[1]]
    action(Corpus.open(sys.argv[2]), Path(sys.argv[3]))
