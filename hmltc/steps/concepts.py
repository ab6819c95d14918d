"""`hmltc concepts`."""

import time
from collections.abc import Mapping
from typing import Any

import pyarrow.compute as pc

from hmltc import progress
from hmltc.concepts.settings import ConceptSettings
from hmltc.corpus import Corpus, Selection
from hmltc.folders import check_output, current_manifest, draft, fingerprint, fingerprint_files
from hmltc.storage import Location, PathLike
from hmltc.tracking.runs import tracked

_BEST = 30


def mine_concepts(
    corpus: PathLike, *, out: PathLike, settings: Mapping[str, Any] | None = None, reuse: bool = False
) -> dict[str, Any]:
    """Mine the phrases of a corpus and embed them. With `reuse`, an up-to-date folder is left as it is."""
    chosen, folder = ConceptSettings.parse(settings or {}, "concepts"), Location.of(out)
    opened = Corpus.open(corpus)
    check_output(folder, "concepts")
    papers = opened.papers(*opened.open_splits)
    origin = {"inputs": {"corpus": opened.fingerprint}, "settings": chosen.model_dump()}
    if reuse and (manifest := current_manifest(folder, "concepts", origin)):
        return _summary(folder, manifest) | {"up_to_date": True}
    started = time.perf_counter()
    with draft(folder, "concepts") as concepts, tracked("concepts", origin | {"out": folder}) as run:
        found = {"counts": _mine(papers, chosen, concepts.files), "min_papers": chosen.support(len(papers))}
        identity = {"fingerprint": fingerprint(fingerprint_files(concepts.files.files()))}
        seconds = time.perf_counter() - started
        manifest = concepts.finish(identity | origin | found | {"seconds": round(seconds, 2)})
        run.log_settings(identity)
        run.log_metrics(found | {"seconds": seconds, "papers_per_second": len(papers) / seconds})
    return _summary(folder, manifest)


def _mine(papers: Selection, settings: ConceptSettings, out: Location) -> dict[str, int]:
    from hmltc.concepts.context import embed
    from hmltc.spark.concepts import mine
    from hmltc.spark.session import spark_job

    with spark_job("Mining concepts") as spark:
        vocabulary, pairs = mine(spark, papers, settings)
    with progress.task("Embedding concepts"):
        concepts, pairs = embed(vocabulary, pairs, settings.dimensions)
    concepts.save(out)
    (out / "cooccurrences.parquet").write_table(pairs)
    phrases = int((concepts.words > 1).sum())
    return {"papers": len(papers), "concepts": len(concepts), "phrases": phrases, "pairs": len(pairs)}


def _summary(folder: Location, manifest: Mapping[str, Any]) -> dict[str, Any]:
    table = (folder / "concepts.parquet").read_table(["name", "words", "papers", "quality", "neighbours"])
    # Phrases say more about a collection than single words do.
    best = table.take(pc.sort_indices(pc.equal(table["words"], 1))[:_BEST]).drop_columns("words")
    shown = ("fingerprint", "counts", "min_papers", "seconds")
    return {"out": str(folder), **{key: manifest[key] for key in shown}, "best": best.to_pylist()}
