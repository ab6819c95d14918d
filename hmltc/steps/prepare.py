"""`hmltc prepare`."""

import time
from collections.abc import Mapping
from typing import Any

from hmltc.corpus import Corpus
from hmltc.files.source import stamp
from hmltc.folders import check_output, current_manifest, draft, file_sizes, fingerprint, kind_of
from hmltc.index.corrections import CORRECTIONS
from hmltc.index.store import Version
from hmltc.readers.base import ReadOptions, Source
from hmltc.readers.formats import find_label_tables, find_sources
from hmltc.steps.arguments import MAX_REJECTS, Paths, as_paths, check_share
from hmltc.storage import Location, PathLike
from hmltc.taxonomy import Taxonomy
from hmltc.taxonomy.labels import LabelResolver
from hmltc.tracking.runs import tracked


def prepare(
    inputs: Paths,
    *,
    taxonomy: PathLike,
    out: PathLike,
    dev: "Paths | None" = None,
    test: "Paths | None" = None,
    labels: "PathLike | None" = None,
    corrections: "PathLike | None" = None,
    branches: str = "all",
    language: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    fields: Mapping[str, str] | None = None,
    max_rejects: float = MAX_REJECTS,
    reuse: bool = False,
) -> dict[str, Any]:
    """Clean, de-duplicate and split papers into a corpus. With `reuse`, an up-to-date corpus is left as it is."""
    check_share("max_rejects", max_rejects)
    folder, options = Location.of(out), ReadOptions(format, encoding, fields or {})
    check_output(folder, "corpus")
    resolver = LabelResolver.of(Taxonomy.load(taxonomy, language), branches)
    splits = {"train": inputs, "dev": dev, "test": test}
    sources = {
        name: find_sources(as_paths(given), options)
        for name, given in splits.items()
        if given or name == "train"
    }
    tables = {"labels": labels, "corrections": corrections and _corrections_table(Location.of(corrections))}
    sources |= {name: find_label_tables(given) for name, given in tables.items() if given}
    stamps = {name: stamp(source.file for source in found) for name, found in sources.items()}
    origin = {
        "inputs": stamps | {"taxonomy": resolver.taxonomy.fingerprint},
        "settings": vars(options) | {"max_rejects": max_rejects, "branches": branches},
    }
    if reuse and (manifest := current_manifest(folder, "corpus", origin)):
        return _summary(folder, manifest, resolver.taxonomy) | {"up_to_date": True}
    with draft(folder, "corpus") as corpus, tracked("prepare", origin | {"out": folder}) as run:
        found = _write(corpus.files, sources, resolver, max_rejects)
        manifest = corpus.finish(origin | found | {"files": _needed(file_sizes(corpus.files))})
        run.log_settings({"fingerprint": found["fingerprint"]})
        run.log_metrics(found | {"papers_per_second": found["counts"]["read"] / found["seconds"]})
    return _summary(folder, manifest, resolver.taxonomy)


def _needed(sizes: Mapping[str, int]) -> dict[str, int]:
    """Not Spark's checksums and markers, which a copy may well leave out."""
    return {
        name: size for name, size in sizes.items() if name.startswith("papers/") and name.endswith(".parquet")
    }


def _corrections_table(given: Location) -> Location:
    return Version.current(given).folder / CORRECTIONS if kind_of(given) == "index" else given


def _write(
    out: Location, sources: Mapping[str, list[Source]], resolver: LabelResolver, max_rejects: float
) -> dict[str, Any]:
    from hmltc.spark import prepare as job
    from hmltc.spark.session import spark_job

    preparation, started = job.Preparation(sources, resolver, max_rejects), time.perf_counter()
    with spark_job("Preparing", out) as spark:
        found = job.prepare(spark, preparation, out)
    (out / "taxonomy.json").write_json(resolver.taxonomy.to_json())
    identity = fingerprint(found.pop("content"), resolver.taxonomy.fingerprint, preparation.splits_given)
    seconds = round(time.perf_counter() - started, 2)
    return {"fingerprint": identity, "splits_given": preparation.splits_given, "seconds": seconds} | found


def _summary(folder: Location, manifest: Mapping[str, Any], taxonomy: Taxonomy) -> dict[str, Any]:
    corpus = Corpus.open(folder)
    counts = {split: corpus.labelled(split).topic_counts().tolist() for split in manifest["splits"]}
    topics = [
        {"id": topic.id, "name": topic.name} | {split: papers[column] for split, papers in counts.items()}
        for column, topic in enumerate(taxonomy)
    ]
    shown = ("fingerprint", "counts", "splits", "rejects", "unknown_labels", "seconds")
    return {"out": str(folder), **{key: manifest[key] for key in shown}, "topics": topics} | {
        "labelled_ids_not_found": manifest["labelled_ids_not_found"],
        "taxonomy_problems": list(taxonomy.problems),
    }
