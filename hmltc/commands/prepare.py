"""`hmltc prepare`."""

import time
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any, NotRequired, TypedDict

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.inputs import PrepareOptions
from hmltc.commands.paper_inputs import PaperInputs
from hmltc.commands.prepare_corrections import TrainingCorrections
from hmltc.core.folders import CorpusManifest, check_output, current_manifest, fingerprint, staging
from hmltc.core.folders.corpus_manifest import SplitCounts, UnknownLabels
from hmltc.core.folders.schemas import IdConflicts, UnmatchedId
from hmltc.core.storage import Location
from hmltc.data.corpus import SPLITS
from hmltc.data.files.source import content_stamp
from hmltc.data.readers.base import FIELDS
from hmltc.data.readers.class_labels import (
    LABEL_SCHEME_NOTE,
    label_scheme,
    with_label_scheme,
    with_subject_scheme,
)
from hmltc.data.readers.formats import check_named, find_label_tables
from hmltc.data.readers.notes import reading_notes
from hmltc.data.taxonomy import Taxonomy, merge
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.data.taxonomy.stored_taxonomy import save_taxonomy
from hmltc.engines.spark.prepare_job import PrepareJob, RecordNotes
from hmltc.index.corrections import CORRECTIONS
from hmltc.tracking.runs import Run, short_name, tracked

_METRICS = (
    "counts",
    "splits",
    "fields",
    "unknown_labels",
    "labelled_ids_not_found",
    "id_conflicts",
    "seconds",
)


class TopicCounts(TypedDict):
    """A topic's papers in each split, with those of its subtopics."""

    id: str
    name: str
    train: int
    dev: int
    test: int
    train_direct: int  # the training papers that have it as a label in its own right


class PrepareResult(TypedDict):
    """What `hmltc.prepare` returns."""

    out: str
    fingerprint: str
    counts: dict[str, int]  # the records that were `read`, by their fate
    splits: dict[str, SplitCounts]
    fields: dict[str, int]  # how many of the papers have authors, a venue, a body and so on
    predicted_schemes: list[str]  # of the class numbers that are left out, since they give the labels away
    rejects: list[str]  # the first few
    unknown_labels: UnknownLabels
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
    taxonomy = merge.merge_names(topics) if options.merge_names else topics
    resolver = LabelResolver.of(taxonomy, options.branches)
    papers = {"train": PaperInputs.find(options.inputs, options.reading)}
    for split, given in (("dev", options.dev), ("test", options.test)):
        if given:
            papers[split] = PaperInputs.find(given, options.reading)
    label_tables = find_label_tables(options.labels)
    corrections = TrainingCorrections.read(as_paths(options.corrections), taxonomy)

    stamps = {split: inputs.stamp() for split, inputs in papers.items()} | {"taxonomy": taxonomy.fingerprint}
    if label_tables:
        stamps["labels"] = content_stamp(source.file for source in label_tables)
    if corrections.table:
        stamps["corrections"] = corrections.digest
    settings = vars(options.reading) | {"max_rejects": options.max_rejects, "branches": options.branches}
    origin = {"inputs": stamps, "settings": settings}
    if options.reuse and (manifest := _current(folder, origin, options.despite_corrections)):
        return {**_result(folder, manifest, taxonomy, corrections.notes), "up_to_date": True}

    with (
        staging(folder, "corpus") as corpus,
        tracked("prepare", origin | {"out": folder}) as run,
        ExitStack() as stack,
    ):
        opened = {
            split: stack.enter_context(inputs.opened(corpus.work / f"tables-{split}"))
            for split, inputs in papers.items()
        }
        sources = {split: with_subject_scheme(inputs.sources, taxonomy) for split, inputs in opened.items()}
        for own in sources.values():
            check_named(own, ["labels"])
        notes = [note for inputs in opened.values() for note in inputs.notes]
        scheme = "" if label_tables else label_scheme([*chain(*sources.values())], resolver)
        if scheme:
            sources = {split: with_label_scheme(own, scheme) for split, own in sources.items()}
            notes.append(LABEL_SCHEME_NOTE.format(scheme))
        job = PrepareJob(sources, resolver, options.max_rejects, label_tables)
        if corrections.table:
            job = _with_corrections(job, corrections, corpus.work, is_flow=options.reuse)
        written, record_notes = _write(job, corpus.files)

        # Where the labels come from elsewhere, advice on the files' own would be idle.
        wanted = [field for field in FIELDS if field != "labels" or not (label_tables or scheme)]
        files = with_subject_scheme([file for inputs in papers.values() for file in inputs.files], taxonomy)
        notes += reading_notes(files, wanted, record_notes)
        manifest = corpus.publish({**origin, **written, "notes": list(dict.fromkeys(notes))})
        _log(run, folder, manifest)
    return _result(folder, manifest, taxonomy, corrections.notes)


def _current(folder: Location, origin: dict[str, Any], despite_corrections: bool) -> CorpusManifest | None:
    """The manifest of a corpus that was made from these very inputs and settings."""
    if not despite_corrections:
        return current_manifest(folder, "corpus", origin)
    manifest = current_manifest(folder, "corpus", {"settings": origin["settings"]})
    ignored = {"corrections": None}
    return manifest if manifest and manifest["inputs"] | ignored == origin["inputs"] | ignored else None


def _with_corrections(
    job: PrepareJob, corrections: TrainingCorrections, scratch: Location, *, is_flow: bool
) -> PrepareJob:
    (scratch / CORRECTIONS).write_table(corrections.table)
    return replace(
        job,
        corrections=find_label_tables(scratch / CORRECTIONS),
        known_keys=corrections.index.files("keys") if corrections.index else [],
        # An index, or a flow's table, may well correct only papers that are not among the inputs.
        needs_corrected=not corrections.index and not is_flow,
    )


def _write(job: PrepareJob, out: Location) -> tuple[dict[str, Any], RecordNotes]:
    """Gives the fields for the manifest, and what the records' readers passed over."""
    from hmltc.engines.spark import prepare as spark_prepare
    from hmltc.engines.spark.session import spark_job

    started = time.perf_counter()
    with spark_job("Preparing") as spark:
        prepared = spark_prepare.prepare(spark, job, out)
    taxonomy = job.resolver.taxonomy
    save_taxonomy(out, taxonomy)
    identity = fingerprint(prepared.content, taxonomy.fingerprint, job.splits_given)
    seconds = round(time.perf_counter() - started, 2)
    fields = {
        "fingerprint": identity,
        "splits_given": job.splits_given,
        "seconds": seconds,
        **prepared.summary,
    }
    return fields, prepared.notes


def _log(run: Run, folder: Location, manifest: CorpusManifest) -> None:
    counts = manifest["counts"]
    run.log_settings({"fingerprint": manifest["fingerprint"]})
    run.log_dataset(short_name(folder), manifest["fingerprint"], "corpus", counts["kept"])
    figures = {name: value for name, value in manifest.items() if name in _METRICS}
    run.log_metrics(figures | {"papers_per_second": counts["read"] / manifest["seconds"]})


def _result(
    folder: Location, manifest: CorpusManifest, taxonomy: Taxonomy, notes: list[str]
) -> PrepareResult:
    counts = (folder / "topics.parquet").read_table(["id", *SPLITS, "train_own"])
    counts = counts.rename_columns({"train_own": "train_direct"})
    names = taxonomy.name_array.take(taxonomy.columns(counts["id"].combine_chunks()))
    return PrepareResult(
        out=str(folder),
        fingerprint=manifest["fingerprint"],
        counts=manifest["counts"],
        splits=manifest["splits"],
        fields=manifest["fields"],
        predicted_schemes=manifest["predicted_schemes"],
        rejects=manifest["rejects"],
        unknown_labels=manifest["unknown_labels"],
        labelled_ids_not_found=manifest["labelled_ids_not_found"],
        unmatched_labels=manifest["unmatched_labels"],
        id_conflicts=manifest["id_conflicts"],
        taxonomy_problems=list(taxonomy.problems),
        notes=manifest["notes"] + notes,
        topics=counts.add_column(1, "name", names).to_pylist(),
        seconds=manifest["seconds"],
    )
