"""Do mined concepts, or their embeddings, help `fast`? Dev F1 on arxiv-acm with each as further words."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measure import arguments, print_table, work_in
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

import hmltc
from hmltc.classifier.tuning import build_classifier
from hmltc.concepts.store import Concepts
from hmltc.corpus import Corpus, Selection
from hmltc.models.base import Fitted, Training
from hmltc.models.fast.recipe import FastRecipe
from hmltc.models.plan import LocalRunner
from hmltc.papers import Papers
from hmltc.steps.evaluate import measure_scores
from hmltc.storage import Location


@dataclass
class Enriched:
    """Examples in which each concept that occurs adds its code, as a made-up word, to the abstract."""

    selection: Selection
    concepts: Concepts
    codes: np.ndarray  # -1 for none
    fingerprint: str

    def __len__(self) -> int:
        return len(self.selection)

    def examples(self, size: int) -> Iterator[tuple[Papers, sparse.csr_array]]:
        for papers, targets in self.selection.examples(size):
            found, added = self.concepts.matcher.match(papers), [[] for _ in range(len(papers))]
            for paper, code in zip(found.paper, self.codes[found.concept], strict=True):
                added[paper] += [f"concept{code}x"] if code >= 0 else []
            words = pa.array(map(" ".join, added), pa.string())
            yield papers.replace(abstract=pc.binary_join_element_wise(papers.abstracts, words, " ")), targets


def dev_figures(corpus: Corpus, concepts: Concepts, codes: np.ndarray, seed: int) -> dict[str, float]:
    train, dev = (Enriched(corpus.labelled(split), concepts, codes, split) for split in ("train", "dev"))
    with tempfile.TemporaryDirectory() as scratch:
        work = Location.of(scratch)
        scorer, _ = FastRecipe(seed=seed).learn(
            Training(corpus, LocalRunner(work), work, lambda: work), train, dev
        )
    papers = next(dev.examples(len(dev)))[0]
    classifier, scores = build_classifier(
        Fitted(scorer, train.selection, dev.selection), corpus.taxonomy, papers
    )
    return measure_scores(classifier, papers, scores)


def over_seeds(corpus: Corpus, concepts: Concepts, codes: np.ndarray) -> dict[str, str]:
    runs = [dev_figures(corpus, concepts, codes, seed) for seed in range(3)]
    values = {key: [100 * run[key] for run in runs] for key in ("micro_f1", "macro_f1")}
    return {key: f"{np.mean(found):.1f} ± {np.std(found, ddof=1):.1f}" for key, found in values.items()}


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    work_in(options.work / "concept-inputs")
    data = options.data / "arxiv-acm"
    hmltc.prepare(
        data / "train.parquet",
        dev=data / "dev.parquet",
        taxonomy=data / "taxonomy.tsv",
        out="corpus",
        reuse=True,
    )
    hmltc.mine_concepts("corpus", out="concepts", reuse=True)
    corpus, concepts = Corpus.open("corpus"), Concepts.open("concepts")
    inputs = {
        "words and pairs": np.full(len(concepts), -1),
        "and concepts of several words": np.where(concepts.words > 1, np.arange(len(concepts)), -1),
        "and 1,000 clusters of concept embeddings": MiniBatchKMeans(1000, random_state=0).fit_predict(
            concepts.embeddings(100)
        ),
    }
    print_table({"Inputs": name} | over_seeds(corpus, concepts, codes) for name, codes in inputs.items())
