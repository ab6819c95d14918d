"""`hmltc concepts`."""

import time
from typing import NotRequired, TypedDict, cast

import pyarrow.compute as pc

from hmltc.commands.options.command import command
from hmltc.commands.options.train import ConceptsOptions
from hmltc.core import progress
from hmltc.core.folders import (
    ConceptsManifest,
    check_output,
    current_manifest,
    fingerprint,
    fingerprint_files,
    staging,
)
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.features.concepts.mined_concepts import TABLE
from hmltc.features.concepts.settings import ConceptSettings
from hmltc.tracking.runs import short_name, tracked

_CONCEPTS_SHOWN = 30
_MANY_PAPERS = 40_000  # From here on, counting the pairs is most of the job.


class ConceptCounts(TypedDict):
    papers: int
    concepts: int
    phrases: int  # the concepts of several words
    pairs: int  # of concepts that occur together


class ConceptSummary(TypedDict):
    name: str
    papers: int
    quality: float  # from 0 to 1
    neighbours: list[str]


class ConceptsResult(TypedDict):
    """What `mine_concepts` found."""

    out: str
    fingerprint: str
    counts: ConceptCounts
    min_papers: int  # how many papers had to have a phrase
    seconds: float
    best: list[ConceptSummary]  # the first 30, phrases before single words
    up_to_date: NotRequired[bool]  # present if `reuse` left the folder as it was


@command(ConceptsOptions)
def mine_concepts(options: ConceptsOptions) -> ConceptsResult:
    """Mine the phrases of a corpus on Spark, and embed them.

    Args:
        The fields of `ConceptsOptions`.

    Returns:
        Counts, the folder's fingerprint, and the best concepts with their neighbours.

    Raises:
        UsageError: A setting is wrong, or `out` holds something else.
        InputError: The corpus cannot be used.
        BusyError: Another run is writing `out`.
        ClusterError: Spark cannot start.

    Example:
        >>> result = hmltc.mine_concepts("corpus", out="concepts", settings={"min_papers": 5})
        >>> print([concept["name"] for concept in result["best"]])
    """
    parsed = ConceptSettings.parse(options.settings or {}, "concepts")
    folder = Location.of(options.out)
    opened = Corpus.open(options.corpus)
    check_output(folder, "concepts")
    origin = {"inputs": {"corpus": opened.fingerprint}, "settings": parsed.model_dump()}
    if options.reuse and (manifest := current_manifest(folder, "concepts", origin)):
        result = _summary(folder, manifest)
        result["up_to_date"] = True
        return result

    papers = opened.papers(*opened.open_splits)
    started = time.perf_counter()
    with staging(folder, "concepts") as staged, tracked("concepts", origin | {"out": folder}) as run:
        found = {"counts": _mine(papers, parsed, staged.files), "min_papers": parsed.support(len(papers))}
        identity = {"fingerprint": fingerprint(fingerprint_files(staged.files.files()))}
        seconds = time.perf_counter() - started
        manifest = staged.publish({**identity, **origin, **found, "seconds": round(seconds, 2)})
        run.log_dataset(short_name(opened.folder), opened.fingerprint, "training", len(papers))
        run.log_settings(identity)
        run.log_metrics({**found, "seconds": seconds, "papers_per_second": len(papers) / seconds})
    return _summary(folder, manifest)


def _mine(papers: Selection, settings: ConceptSettings, out: Location) -> ConceptCounts:
    from hmltc.engines.spark.concepts import mine
    from hmltc.engines.spark.session import spark_job
    from hmltc.features.concepts.context import embed

    with spark_job("Mining concepts", keeps_jvm_busy=len(papers) > _MANY_PAPERS) as spark:
        vocabulary, pairs = mine(spark, papers, settings)
    with progress.task("Embedding concepts"):
        concepts, named_pairs = embed(vocabulary, pairs, settings.dimensions)
    concepts.save(out)
    (out / "cooccurrences.parquet").write_table(named_pairs)
    phrases = int((concepts.words > 1).sum())
    return ConceptCounts(papers=len(papers), concepts=len(concepts), phrases=phrases, pairs=len(named_pairs))


def _summary(folder: Location, manifest: ConceptsManifest) -> ConceptsResult:
    table = (folder / TABLE).read_table(["name", "words", "papers", "quality", "neighbours"])
    # Phrases say more about a collection than single words do. The sort is stable, so the best stay first.
    phrases_first = pc.sort_indices(pc.equal(table["words"], 1))
    best = table.take(phrases_first[:_CONCEPTS_SHOWN]).drop_columns("words")
    return ConceptsResult(
        out=str(folder),
        fingerprint=manifest["fingerprint"],
        counts=cast(ConceptCounts, manifest["counts"]),
        min_papers=manifest["min_papers"],
        seconds=manifest["seconds"],
        best=best.to_pylist(),
    )
