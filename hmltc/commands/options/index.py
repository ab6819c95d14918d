"""The options of the commands that write and read an index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, BinaryIO

from hmltc.commands.options.base import OnePath, Option, Options, faults_of
from hmltc.commands.options.shared import (
    MAX_REJECTS,
    IndexPath,
    InputPathsOrTables,
    Language,
    MaxRejects,
    ModelPath,
    ReadingOptions,
    Reuse,
)
from hmltc.core.limits import FLOOR, LONGEST_RANKING, RANKING_LENGTH

if TYPE_CHECKING:
    from hmltc.exporters.options import ExportOptions

_DECIDING = "how scores become topics (a change here needs no rescoring)"


@dataclass(frozen=True)
class ClassifyOptions(ReadingOptions):
    model: ModelPath
    inputs: InputPathsOrTables
    _: KW_ONLY
    out: Annotated[OnePath, Option("the index to write or update", "INDEX")]
    delta: Annotated[
        bool, Option("the inputs hold only changes and tombstones, not the whole collection")
    ] = False
    explain: Annotated[bool, Option("store the words that speak for each topic")] = False
    keep: Annotated[
        str | Sequence[str],
        Option(
            "carry title, year or any column into the index and its exports; NAME=COLUMN renames it",
            "FIELD",
            unset="those of the last run; an empty name keeps none",
        ),
    ] = ()
    threshold: Annotated[
        float | None,
        Option(
            "one threshold for all topics",
            "SCORE",
            unset="each topic's own",
            minimum=FLOOR,
            maximum=1,
            advice=f"No score below {FLOOR} is kept.",
            group=_DECIDING,
        ),
    ] = None
    max_topics: Annotated[
        int | None,
        Option(
            "the most topics per paper, not counting their ancestors",
            "N",
            "no limit",
            minimum=1,
            group=_DECIDING,
        ),
    ] = None
    limit: Annotated[
        int,
        Option(
            "the length of each paper's ranking",
            "N",
            minimum=1,
            maximum=LONGEST_RANKING,
            advice=f"An index keeps scores for a ranking of up to {LONGEST_RANKING}. "
            "For a longer ranking, use suggest or predict.",
            group=_DECIDING,
        ),
    ] = RANKING_LENGTH
    block: Annotated[
        str | Sequence[str],
        Option("topics that are never given, nor any below them", "TOPIC", group=_DECIDING),
    ] = ()
    taxonomy: Annotated[
        OnePath | None,
        Option("a newer version of the model's taxonomy", "FILE", "the model's", group=_DECIDING),
    ] = None
    language: Language = None
    corrections: Annotated[
        OnePath | None,
        Option(
            "a table of id and topics that overrule the model; the index remembers them",
            "FILE",
            group=_DECIDING,
        ),
    ] = None
    max_rejects: MaxRejects = MAX_REJECTS
    max_deletions: Annotated[
        float,
        Option(
            "stop if a whole collection lacks a greater share of the index", "SHARE", minimum=0, maximum=1
        ),
    ] = 0.1
    keep_versions: Annotated[
        int, Option("how many versions of the index stay, with the current one", "N", minimum=1)
    ] = 3
    compact: Annotated[
        bool, Option("write every row again, into the version's own folder rows; nothing is rescored")
    ] = False
    reuse: Reuse = False

    def other_faults(self) -> Iterator[str]:
        yield from super().other_faults()
        yield from faults_of(self.kept_fields)

    def kept_fields(self) -> dict[str, str] | None:
        """The input's name for each field to keep. None if the index is to go on with those that it has."""
        from hmltc.index.kept_fields import parse_keep

        given = [self.keep] if isinstance(self.keep, str) else self.keep
        return parse_keep(given) if given else None


@dataclass(frozen=True)
class ExportCommandOptions(Options):
    index: IndexPath
    _: KW_ONLY
    to: Annotated[str, Option("jsonl, csv, parquet, opensearch, solr, dspace or marcxml", "FORMAT")]
    out: Annotated[
        OnePath | BinaryIO,
        Option(
            "a folder for opensearch and dspace; for the others a file, or a stream (on the command line, -)",
            "PATH",
        ),
    ]
    changed: Annotated[bool, Option("only what changed since the last export in this format")] = False
    since: Annotated[
        int | None, Option("only what changed after this version", "VERSION", "the whole index", minimum=0)
    ] = None
    field_names: Annotated[
        Mapping[str, str] | None,
        Option(
            "the catalogue's name for a field such as ids or names; an empty name leaves the field out",
            "FIELD=NAME",
            unset="the format's own",
            flag="--field-name",
        ),
    ] = None
    bookmark: Annotated[
        str | None, Option("keep a separate bookmark, for a second catalogue", "NAME", "one for each format")
    ] = None
    keep_bookmark: Annotated[bool, Option("do not count this as the last export")] = False
    direct_only: Annotated[bool, Option("only the topics that a paper gets in their own right")] = False
    familiar_only: Annotated[
        bool, Option("leave out the papers that are unlike those that the model learned from")
    ] = False
    scheme: Annotated[
        str | None,
        Option(
            "marcxml: the vocabulary's code for $2, such as gnd", "CODE", "told from the URIs, or else local"
        ),
    ] = None
    uri_prefix: Annotated[
        str | None, Option("marcxml: makes $0 from the id of a topic that has no URI", "PREFIX")
    ] = None
    agency: Annotated[str | None, Option("marcxml: your MARC organization code, for 883 $q", "CODE")] = None

    def other_faults(self) -> Iterator[str]:
        if self.changed and self.since is not None:
            yield "--changed and --since both say where to start. Give one."
        yield from faults_of(self._check_format)

    @property
    def content(self) -> "ExportOptions":
        """The options that change what the export says about each paper."""
        from hmltc.exporters.options import ExportOptions

        return ExportOptions(self.direct_only, self.scheme, self.uri_prefix, self.agency, self.familiar_only)

    def _check_format(self) -> None:
        from hmltc.exporters.formats import find_exporter

        find_exporter(self.to).check(self.content)


@dataclass(frozen=True)
class ReportOptions(Options):
    index: IndexPath
    _: KW_ONLY
    out: Annotated[
        OnePath, Option("the page, which works offline; it may replace only an earlier report", "FILE.html")
    ]
