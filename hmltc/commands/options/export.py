"""The options of the commands that bring an index to a catalogue."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, BinaryIO, Literal

from hmltc.commands.options.base import OnePath, Option, Options, Paths, as_inputs, as_paths, faults_of
from hmltc.commands.options.shared import IndexPath

MARC_FORMATS = ("marcxml", "marc")

_MARC = "for marcxml and marc"
_MARC_OPTIONS = ("into", "partial", "skip_indexed", "match_on", "encoding", "scheme", "uri_prefix", "agency")
# Each text option's pattern, and how a message describes it.
_FORMS = {
    "scheme": (r"[A-Za-z][\w./-]*|[0-6]", "a source code such as gnd, or a second indicator from 0 to 6"),
    "uri_prefix": (
        r"https?://[!-~]+|\([\w:/-]+\)",
        "the start of a URI, such as http://id.nlm.nih.gov/mesh/, or a code in brackets, such as (DNLM)",
    ),
    "agency": (r"[\w:/-]+", "a MARC organization code, such as DE-89"),
    "match_on": (r"00\d|\d{3}\$[a-z0-9]+|header", "a field such as 001 or 999$c (in quotes), or header"),
}

Scheme = Annotated[
    str | None,
    Option("MARC: the vocabulary's code, such as gnd", "CODE", "told from the topics' ids, or else local"),
]
UriPrefix = Annotated[str | None, Option("MARC: makes $0 from the id of a topic that has no URI", "PREFIX")]
Agency = Annotated[str | None, Option("MARC: your organization code, for 883 $q", "CODE")]


def marc_option_faults(options: Options) -> Iterator[str]:
    """Of those options for MARC that a command has."""
    for name, (pattern, form) in _FORMS.items():
        for value in as_inputs(getattr(options, name, None)):
            if not re.fullmatch(pattern, str(value), re.ASCII):
                yield f"{name} is {form}, not {value!r}."


@dataclass(frozen=True, kw_only=True)
class CatalogueOptions(Options):
    """For a command that says what a catalogue is to hold."""

    since: Annotated[
        int | None, Option("only what changed after this version; 0 means all", "VERSION", minimum=0)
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
    direct_only: Annotated[bool, Option("only the topics that a paper gets in their own right")] = False
    accepted_only: Annotated[
        bool, Option("only the topics of the papers that classify --precision has accepted")
    ] = False
    include_unfamiliar: Annotated[
        bool, Option("also give a catalogue the topics of papers that the model cannot judge")
    ] = False


@dataclass(frozen=True)
class ExportCommandOptions(CatalogueOptions):
    index: Annotated[Paths, Option("a folder written by classify; with --into, one or more", "INDEX")]
    _: KW_ONLY
    to: Annotated[str, Option("jsonl, csv, parquet, opensearch, solr, dspace, marcxml or marc", "FORMAT")]
    out: Annotated[
        OnePath | BinaryIO,
        Option(
            "a folder for opensearch and dspace; for the others a file, or a stream (on the command line, -)",
            "PATH",
        ),
    ]
    changed: Annotated[
        bool, Option("only what changed since the last export of changes; remove it once it is loaded")
    ] = False
    bookmark: Annotated[
        str | None, Option("keep a separate bookmark, for a second catalogue", "NAME", "one for each format")
    ] = None
    keep_bookmark: Annotated[bool, Option("do not count these changes as exported")] = False
    familiar_only: Annotated[
        bool, Option("jsonl, csv and parquet: leave out the papers that the model cannot judge")
    ] = False
    into: Annotated[
        Paths | None,
        Option(
            "the library's own records, to be written whole with the subjects merged in",
            "RECORDS",
            takes_several=True,
            group=_MARC,
        ),
    ] = None
    partial: Annotated[
        bool, Option("only the subject fields, for a system that can merge them itself", group=_MARC)
    ] = False
    skip_indexed: Annotated[
        bool, Option("leave alone the records that people have indexed in this scheme", group=_MARC)
    ] = False
    match_on: Annotated[
        str | None,
        Option(
            "the field that holds a paper's id, such as 999$c",
            "FIELD",
            "the one it was read from",
            group=_MARC,
        ),
    ] = None
    encoding: Annotated[
        str | None,
        Option(
            "of binary records that are neither Unicode nor MARC-8", "NAME", "as for classify", group=_MARC
        ),
    ] = None
    scheme: Annotated[
        Sequence[str] | str | None,
        Option(
            "the vocabulary's code, such as gnd or ddc, for each index",
            "CODE",
            "told from the topics' ids, or else local",
            group=_MARC,
        ),
    ] = None
    uri_prefix: Annotated[
        Sequence[str] | str | None,
        Option("makes $0 from the id of a topic that has no URI, for each index", "PREFIX", group=_MARC),
    ] = None
    agency: Agency = None

    def other_faults(self) -> Iterator[str]:
        from hmltc.data.readers.base import ReadOptions
        from hmltc.exporters.formats import find_exporter

        if self.changed and self.since is not None:
            yield "--changed and --since both say where to start. Give one."
        if self.familiar_only and self.include_unfamiliar:
            yield "--familiar-only and --include-unfamiliar contradict each other. Give one."
        yield from faults_of(find_exporter, self.to)
        yield from faults_of(ReadOptions.of, None, self.encoding, None)
        yield from self._faults_of_several_indexes()
        if self.to in MARC_FORMATS:
            yield from self._marc_faults()
        elif ignored := [f"--{name.replace('_', '-')}" for name in _MARC_OPTIONS if getattr(self, name)]:
            yield f"This format has no use for {' or '.join(ignored)}, unlike marcxml."

    def _faults_of_several_indexes(self) -> Iterator[str]:
        indexes = len(as_paths(self.index))
        if not indexes:
            yield "No index was given."
        if indexes > 1 and not self.into:
            yield "Several indexes go into one export only with --to marcxml or marc, and --into."
        if indexes > 1 and self.since:
            yield "Each index numbers its own versions, so with several, --since can only be 0."
        for name in ("scheme", "uri_prefix"):
            if len(as_inputs(getattr(self, name))) not in (0, 1, indexes):
                yield f"Give --{name.replace('_', '-')} once, or once for each index, in their order."

    def _marc_faults(self) -> Iterator[str]:
        if bool(self.into) == self.partial:
            yield (
                f"--to {self.to} needs one of these. --into RECORDS writes your own records whole, with the subjects "
                "merged in, ready for a plain overlay. --partial writes only the subject fields: a system that "
                "cannot merge them, such as Koha, would replace your records with them."
            )
        if self.skip_indexed and not self.into:
            yield "--skip-indexed needs --into RECORDS, to see which records people have indexed."
        yield from marc_option_faults(self)


@dataclass(frozen=True)
class UploadOptions(CatalogueOptions):
    index: IndexPath
    _: KW_ONLY
    to: Annotated[Literal["opensearch"], Option("the kind of server")]
    url: Annotated[str, Option("the address of its index, such as http://localhost:9200/papers", "URL")]
