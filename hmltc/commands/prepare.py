"""`hmltc prepare`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NotRequired, TypedDict

import pyarrow as pa

from hmltc.commands.options.command import command
from hmltc.commands.options.inputs import PrepareOptions
from hmltc.commands.paper_inputs import PaperInputs
from hmltc.core.folders import (
    CorpusManifest,
    check_output,
    current_manifest,
    fingerprint,
    kind_of,
    staging,
)
from hmltc.core.folders.corpus_manifest import SplitCounts
from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.core.storage import Location, PathLike
from hmltc.data.corpus import SPLITS
from hmltc.data.files.source import stamp
from hmltc.data.readers.base import Source
from hmltc.data.readers.formats import find_label_tables
from hmltc.data.readers.notes import reading_notes
from hmltc.data.taxonomy import Taxonomy, merge
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.index.corrections import CORRECTIONS
from hmltc.index.index_versions import Version
from hmltc.tracking.runs import tracked
from hmltc.web.reviews.corrections import current_corrections


class TopicCounts(TypedDict):
    """A topic's papers in each split, with those of its subtopics."""

    id: str
    name: str
    train: int
    dev: int
    test: int


class PrepareResult(TypedDict):
    """What `hmltc.prepare` returns."""

    out: str
    fingerprint: str
    counts: dict[str, int]  # the records that were `read`, by their fate
    splits: dict[str, SplitCounts]
    rejects: list[str]  # the first few
    unknown_labels: dict[str, Any]
    labelled_ids_not_found: int
    unmatched_labels: list[UnmatchedId]  # the first of those; the corpus's `unmatched` has them all
    id_conflicts: IdConflicts
    taxonomy_problems: list[str]
    notes: list[str]  # on what was passed over in the input
    topics: list[TopicCounts]
    seconds: float
    up_to_date: NotRequired[bool]


@command(PrepareOptions)
def prepare(options: PrepareOptions) -> PrepareResult:
    """Clean, de-duplicate and split papers into a corpus.

    Args:
        The fields of `PrepareOptions`.

    Returns:
        What became of the records, and the papers per split and topic.

    Raises:
        UsageError: An argument is wrong, or `out` is not hmltc's to write.
        InputError: An input cannot be used, or changed while it was read.
        BusyError: Another run is writing `out`.
        ClusterError: Spark could not start or finish the job.

    Example:
        >>> hmltc.prepare("papers.csv", taxonomy="topics.tsv", out="corpus")["counts"]["kept"]
    """
    folder = Location.of(options.out)
    check_output(folder, "corpus")
    topics = Taxonomy.load(options.taxonomy, options.language, options.concept_scheme)
    resolver = LabelResolver.of(
        merge.merge_names(topics) if options.merge_names else topics, options.branches
    )
    papers = {"train": PaperInputs.find(options.inputs, options.reading)}
    for split, given in (("dev", options.dev), ("test", options.test)):
        if given:
            papers[split] = PaperInputs.find(given, options.reading)
    notes = reading_notes([source for inputs in papers.values() for source in inputs.files])
    sources: dict[str, list[Source]] = {}
    if options.labels:
        sources["labels"] = find_label_tables(options.labels)
    index = _index_of(options.corrections)
    if options.corrections and not index:
        sources["corrections"] = find_label_tables(options.corrections)
    stamps = {split: inputs.stamp() for split, inputs in papers.items()}
    stamps |= {name: stamp(source.file for source in found) for name, found in sources.items()}
    corrections = None
    if index:
        corrections = current_corrections((index.folder / CORRECTIONS).read_table(), index.index)
        stamps["corrections"] = fingerprint(corrections.to_pydict())
        notes.append(_note_on_corrections(corrections, index))
    origin = {
        "inputs": stamps | {"taxonomy": resolver.taxonomy.fingerprint},
        "settings": vars(options.reading)
        | {"max_rejects": options.max_rejects, "branches": options.branches},
    }
    if options.reuse and (manifest := current_manifest(folder, "corpus", origin)):
        return {**_result(folder, manifest, resolver.taxonomy, notes), "up_to_date": True}
    with (
        staging(folder, "corpus") as corpus,
        tracked("prepare", origin | {"out": folder}) as run,
        ExitStack() as stack,
    ):
        for split, inputs in papers.items():
            opened = stack.enter_context(inputs.opened(corpus.work / f"tables-{split}"))
            sources[split] = opened.sources
            notes += opened.notes
        if corrections:
            (corpus.work / CORRECTIONS).write_table(corrections)
            sources["corrections"] = find_label_tables(corpus.work / CORRECTIONS)
        found = _write(
            corpus.files, sources, resolver, options.max_rejects, index.files("keys") if index else []
        )
        manifest = corpus.publish(origin | found)
        run.log_settings({"fingerprint": found["fingerprint"]})
        del found["files"]  # Their sizes are no metrics.
        run.log_metrics(found | {"papers_per_second": found["counts"]["read"] / found["seconds"]})
    return _result(folder, manifest, resolver.taxonomy, notes)


def _index_of(corrections: "PathLike | None") -> Version | None:
    if not corrections or kind_of(Location.of(corrections)) != "index":
        return None
    version = Version.current(corrections)
    version.check()
    return version


def _note_on_corrections(corrections: pa.Table, index: Version) -> str:
    if not corrections:
        return f"{index.index} has no corrections and no decisions of review, so no labels come from it."
    note = f"Papers with labels from the corrections and decisions of {index.index}: {len(corrections):,}."
    if without_topics := corrections["labels"].to_pylist().count([]):
        note += f" Of those, {without_topics:,} got no topic, and count as unlabelled."
    return note


def _write(
    out: Location,
    sources: Mapping[str, list[Source]],
    resolver: LabelResolver,
    max_rejects: float,
    known_keys: Sequence[Location],
) -> dict[str, Any]:
    from hmltc.engines.spark import prepare as job
    from hmltc.engines.spark.session import spark_job

    preparation = job.PrepareJob(sources, resolver, max_rejects, known_keys)
    started = time.perf_counter()
    with spark_job("Preparing") as spark:
        found = job.prepare(spark, preparation, out)
    save_taxonomy(out, resolver.taxonomy)
    identity = fingerprint(found.pop("content"), resolver.taxonomy.fingerprint, preparation.splits_given)
    seconds = round(time.perf_counter() - started, 2)
    return {"fingerprint": identity, "splits_given": preparation.splits_given, "seconds": seconds} | found


def _result(
    folder: Location, manifest: CorpusManifest, taxonomy: Taxonomy, notes: list[str]
) -> PrepareResult:
    counts = (folder / "topics.parquet").read_table(["id", *SPLITS])
    names = taxonomy.name_array.take(taxonomy.columns(counts["id"].combine_chunks()))
    return PrepareResult(
        out=str(folder),
        fingerprint=manifest["fingerprint"],
        counts=manifest["counts"],
        splits=manifest["splits"],
        rejects=manifest["rejects"],
        unknown_labels=manifest["unknown_labels"],
        labelled_ids_not_found=manifest["labelled_ids_not_found"],
        unmatched_labels=manifest["unmatched_labels"],
        id_conflicts=manifest["id_conflicts"],
        taxonomy_problems=list(taxonomy.problems),
        notes=notes,
        topics=counts.add_column(1, "name", names).to_pylist(),
        seconds=manifest["seconds"],
    )
