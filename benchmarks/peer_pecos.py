"""PECOS XR-Linear with its defaults, on one thread. Run by wide.py, with the Python of an environment of its own:

    pip install 'numpy<2' 'scipy==1.13.*' scikit-learn==1.5.2
    pip install --no-deps libpecos==1.2.8

Usage: peer_pecos.py TRAIN.json TEST.json OUT.json
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
from pecos.utils.featurization.text.vectorizers import Tfidf
from pecos.xmc import Indexer, LabelEmbeddingFactory
from pecos.xmc.xlinear.model import XLinearModel
from sklearn.preprocessing import MultiLabelBinarizer

RANKED = 20


def texts(papers: list[dict]) -> list[str]:
    """Its tokeniser only splits at spaces."""
    return [re.sub(r"\W+", " ", f"{paper['title']} {paper['abstract'] or ''}".lower()) for paper in papers]


def main(train_file: str, test_file: str, out: str) -> None:
    train, test = (json.loads(Path(file).read_text()) for file in (train_file, test_file))
    started = time.process_time()
    train_texts = texts(train)
    vectoriser = Tfidf.train(train_texts, {"ngram_range": (1, 2), "min_df_cnt": 2, "threads": 1})
    vectors = vectoriser.predict(train_texts, threads=1)
    topics = MultiLabelBinarizer(sparse_output=True)
    labels = topics.fit_transform([paper["labels"] for paper in train]).astype(np.float32).tocsc()
    tree = Indexer.gen(LabelEmbeddingFactory.create(labels, vectors, method="pifa", threads=1), threads=1)
    XLinearModel.train(vectors, labels, C=tree, threads=1).save("pecos")
    training_seconds = time.process_time() - started

    model = XLinearModel.load("pecos", is_predict_only=True)
    started = time.process_time()
    scores = model.predict(vectoriser.predict(texts(test), threads=1), only_topk=RANKED, threads=1)
    seconds = time.process_time() - started

    rankings = {
        paper["id"]: topics.classes_[row.indices[np.argsort(-row.data)]].tolist()
        for paper, row in zip(test, scores, strict=True)
    }
    figures = {"Training, CPU s": round(training_seconds), "Papers per CPU s": round(len(test) / seconds)}
    Path(out).write_text(json.dumps({"figures": figures, "rankings": rankings}))


if __name__ == "__main__":
    main(*sys.argv[1:])
