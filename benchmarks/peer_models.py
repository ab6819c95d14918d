"""The classifiers that hmltc is compared with. Run by peers.py, in an environment that need not have hmltc.

Usage: peer_models.py PEER train|score|speed. It works in the current folder, on the tables in `splits/`.
"""

import json
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pyarrow.parquet as pq
from measure import cpu_seconds

Labels = list[list[int]]


class ScikitLearn:
    """TF-IDF of words and pairs, and a linear SVM per topic. All topics are scored in one matrix product."""

    timed_papers = 20_000

    def __init__(self, folder: Path) -> None:
        self.vectoriser, self.weights, self.bias = joblib.load(folder / "model.joblib")

    @staticmethod
    def train(folder: Path, texts: list[str], labels: Labels, topics: int) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import SGDClassifier
        from sklearn.preprocessing import MultiLabelBinarizer

        settings = {"ngram_range": (1, 2), "min_df": 5, "max_features": 300_000, "sublinear_tf": True}
        vectoriser = TfidfVectorizer(**settings, stop_words="english", dtype=np.float32)
        vectors = vectoriser.fit_transform(texts)
        truth = MultiLabelBinarizer(classes=range(topics)).fit_transform(labels)
        weights, bias = np.zeros((vectors.shape[1], topics), np.float32), np.full(topics, -20, np.float32)

        def fit(topic: int) -> None:
            model = SGDClassifier(
                "squared_hinge", alpha=1e-5, learning_rate="constant", eta0=0.1, average=True
            )
            model.set_params(max_iter=4, tol=None, random_state=0).fit(vectors, truth[:, topic])
            weights[:, topic], bias[topic] = model.coef_[0], model.intercept_[0]

        joblib.Parallel(-1, prefer="threads")(map(joblib.delayed(fit), np.flatnonzero(truth.any(axis=0))))
        joblib.dump((vectoriser, weights, bias), folder / "model.joblib")

    def scores(self, texts: list[str]) -> np.ndarray:
        return 1 / (1 + np.exp(-4 * (self.vectoriser.transform(texts) @ self.weights + self.bias)))


class FastText:
    """One-vs-all, with bigrams, 100 dimensions and 10 epochs."""

    timed_papers = 20_000

    def __init__(self, folder: Path) -> None:
        import fasttext

        self.model = fasttext.load_model(str(folder / "model.bin"))

    @staticmethod
    def train(folder: Path, texts: list[str], labels: Labels, topics: int) -> None:
        import fasttext

        with Path("fasttext-train.txt").open("w") as file:
            for text, own in zip(texts, labels, strict=True):
                print(*(f"__label__{topic}" for topic in own), _words(text), file=file)
        settings = {"loss": "ova", "wordNgrams": 2, "dim": 100, "epoch": 10, "lr": 0.5, "minCount": 3}
        model = fasttext.train_supervised(file.name, **settings, thread=os.cpu_count(), verbose=0)
        model.save_model(str(folder / "model.bin"))

    def scores(self, texts: list[str]) -> np.ndarray:
        scores = np.zeros((len(texts), len(topic_names())), np.float32)
        found = self.model.predict([_words(text) for text in texts], k=-1, threshold=0.001)
        for row, labels, values in zip(scores, *found, strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = values
        return scores.clip(max=1)


def _words(text: str) -> str:
    return re.sub(r"\W+", " ", text.lower())


ANNIF_PROJECT = """[peer]
language = en
vocab = topics
backend = omikuji
analyzer = snowball(english)
ngram = 2
min_df = 5
cluster_balanced = False
cluster_k = 100
max_depth = 3
"""


class Annif:
    """Omikuji Bonsai, with Snowball stems and bigrams."""

    timed_papers = 500

    def __init__(self, folder: Path) -> None:
        os.environ["NLTK_DATA"] = str(folder.absolute())
        from annif.registry import AnnifRegistry

        self.project = AnnifRegistry(str(folder / "projects.cfg"), str(folder), False).get_project("peer")

    @classmethod
    def train(cls, folder: Path, texts: list[str], labels: Labels, topics: int) -> None:
        (folder / "projects.cfg").write_text(ANNIF_PROJECT)
        (folder / "topics.tsv").write_text("".join(f"<urn:topic:{n}>\t{n}\n" for n in range(topics)))
        project = cls(folder).project
        _sentence_model(folder, texts[:500])
        from annif.corpus import Document, DocumentList, SubjectSet
        from annif.vocab import VocabFileTSV

        project.vocab.load_vocabulary(VocabFileTSV(str(folder / "topics.tsv"), "en"))
        project.train(
            DocumentList([Document(t, SubjectSet(own)) for t, own in zip(texts, labels, strict=True)])
        )
        (folder / "projects/peer/omikuji-train.txt").unlink()  # It is no part of the model's size.

    def scores(self, texts: list[str]) -> np.ndarray:
        from annif.corpus import Document

        batches = ([Document(text) for text in texts[n : n + 32]] for n in range(0, len(texts), 32))
        return np.vstack([self.project.suggest(batch).array.toarray() for batch in batches])


def _sentence_model(folder: Path, texts: list[str]) -> None:
    """Annif would download one from NLTK."""
    from nltk.tokenize.punkt import PunktTrainer, save_punkt_params

    (place := folder / "tokenizers/punkt_tab/english").mkdir(parents=True)
    save_punkt_params(PunktTrainer("\n\n".join(texts)).get_params(), str(place))


PEERS = {"scikit-learn": ScikitLearn, "fasttext": FastText, "annif": Annif}


@cache
def topic_names() -> list[str]:
    return json.loads(Path("splits/topics.json").read_text())


def _texts(split: str) -> list[str]:
    return pq.read_table(f"splits/{split}.parquet")["text"].to_pylist()


def train(name: str) -> None:
    Path(name).mkdir()
    labels = pq.read_table("splits/train.parquet")["topics"].to_pylist()
    PEERS[name].train(Path(name), _texts("train"), labels, len(topic_names()))


def score(name: str) -> None:
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(partial(_score_split, name), ("dev", "test")))


def _score_split(name: str, split: str) -> None:
    np.save(f"{name}-{split}.npy", PEERS[name](Path(name)).scores(_texts(split)))


def speed(name: str) -> None:
    model = PEERS[name](Path(name))
    texts = _texts("test")[: model.timed_papers]
    print(len(texts) / cpu_seconds(lambda: np.nonzero(model.scores(texts) >= 0.5)))


if __name__ == "__main__":
    {"train": train, "score": score, "speed": speed}[sys.argv[2]](sys.argv[1])
