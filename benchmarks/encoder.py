"""The figures of docs/encoder.md: the recipe beside `fast`, its parts, its student, and the encoder's speed."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import arguments, print_table, work_in

import hmltc
from hmltc.data.corpus import Corpus
from hmltc.models.base import Fitted
from hmltc.models.classifier.evaluating import measure_scores
from hmltc.models.classifier.tuning import build_classifier
from hmltc.models.encoder.scorer import EncoderScorer
from hmltc.models.sentences.encoder import paper_texts

TIMED_PAPERS = 100


def f1(figures: Any) -> str:
    return f"{100 * figures['micro_f1']:.1f} / {100 * figures['macro_f1']:.1f}"


def accuracy(name: str, recipe: str, corpus: str = "corpus", **settings: Any) -> dict[str, Any]:
    result = hmltc.train(corpus, out=name, recipe=recipe, settings=settings, local=True, reuse=True)
    test = hmltc.evaluate(name, "corpus")
    return {"Model": name, "Dev": f1(result["dev"]), "Test": f1(test), "MB": round(result["megabytes"])}


def prepare(train: list[Path], acm: Path, out: str) -> None:
    if not Path(out, "manifest.json").exists():
        splits = {name: acm / f"{name}.parquet" for name in ("dev", "test")}
        hmltc.prepare(train, **splits, taxonomy=acm / "taxonomy.tsv", out=out)


def write_unlabelled(cs: Path, count: int, out: Path) -> int:
    """A random sample of arxiv-cs, less the papers that have the id or the text of one in arxiv-acm."""
    if not Path("cs/manifest.json").exists():
        hmltc.prepare(cs / "papers.parquet", taxonomy=cs / "taxonomy.tsv", out="cs")
    sample = Corpus.open("cs").papers("dev", "train", "test").head(count)
    everything = Corpus.open("corpus").papers("train", "dev", "test")
    known = everything.head(len(everything))
    is_known = np.isin(sample.id_keys(), known.id_keys()) | np.isin(sample.text_keys(), known.text_keys())
    rows = pq.read_table(cs / "papers.parquet")
    pq.write_table(rows.filter(pc.field("id").isin(sample.take(~is_known).ids)), out)
    return int((~is_known).sum())


def without_each_part(scorer: EncoderScorer, corpus: Corpus) -> list[dict[str, Any]]:
    """The other weights keep their proportions. Calibration and thresholds are set anew."""
    train = corpus.labelled("train")
    dev = corpus.labelled("dev")
    papers = dev.head(len(dev))
    rows = []
    for part in ("fast", "head", "neighbours"):
        rest = replace(scorer, blend=replace(scorer.blend, **{part: 0.0}))
        classifier, scores = build_classifier(Fitted(rest, train, dev), corpus.taxonomy, papers)
        rows.append({"Left out": part, "Dev": f1(measure_scores(classifier, papers, scores))})
    return rows


def precisions(scorer: EncoderScorer, corpus: Corpus) -> list[dict[str, Any]]:
    """One saved model, run as machines of different kinds would run it. Nothing comes from the cache."""
    papers = corpus.labelled("dev").head(TIMED_PAPERS)
    texts = paper_texts(papers)
    saved = scorer.vectors.encoder
    results = {}
    for precision in ("float32", "int8"):
        encoder = replace(saved, description=saved.description | {"precision": precision})
        encoder.embed(texts[:1])
        started = time.process_time()
        vectors = encoder.embed(texts).astype(np.float32)
        seconds = time.process_time() - started
        results[precision] = (seconds, vectors, scorer.score_encoded(papers, vectors))

    _, exact_vectors, exact_scores = results["float32"]
    matters = exact_scores > 0.1
    return [
        {
            "Precision": precision,
            "Papers per CPU s": round(len(texts) / seconds),
            "Cosine to float32": f"{(vectors * exact_vectors).sum(axis=1).mean():.3f}",
            "Mean change of a score over 0.1": f"{np.abs(scores - exact_scores)[matters].mean():.3f}",
        }
        for precision, (seconds, vectors, scores) in results.items()
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--unlabelled", type=int, default=20_000, help="papers to draw from arxiv-cs")
    given = parser.parse_args()
    acm = given.data / "arxiv-acm"
    work_in(given.work / "encoder")
    prepare([acm / "train.parquet"], acm, "corpus")
    plain = accuracy("fast-without-neighbours", "fast", neighbours=False)
    print_table([plain, accuracy("fast", "fast"), accuracy("encoder", "encoder")])

    scorer = hmltc.load("encoder").scorer
    print_table(without_each_part(scorer, Corpus.open("corpus")))
    print_table(precisions(scorer, Corpus.open("corpus")))

    unlabelled = Path(f"unlabelled-{given.unlabelled}.parquet")
    count = write_unlabelled(given.data / "arxiv-cs", given.unlabelled, unlabelled)
    prepare([acm / "train.parquet", unlabelled], acm, f"with-{unlabelled.stem}")
    student = accuracy("student", "student", f"with-{unlabelled.stem}", teacher="encoder")
    print_table([student | {"Unlabelled": count}])


if __name__ == "__main__":
    main()
