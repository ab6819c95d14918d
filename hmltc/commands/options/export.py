"""The options of the commands that bring an index to a catalogue."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, BinaryIO

from hmltc.commands.options.base import OnePath, Option, Options, faults_of
from hmltc.commands.options.shared import IndexPath

if TYPE_CHECKING:
    from hmltc.exporters.options import ExportOptions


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
