"""Options that several commands take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from hmltc.commands.options.base import OnePath, Option, Options, Paths, PathsOrTables, faults_of

if TYPE_CHECKING:
    from hmltc.data.readers.base import ReadOptions

MAX_REJECTS = 0.05
_READING = "how to read the papers"

ModelPath = Annotated[
    OnePath, Option("a model folder, or an MLflow URI such as models:/subjects@champion", "MODEL")
]
CorpusPath = Annotated[OnePath, Option("a folder written by prepare", "CORPUS")]
IndexPath = Annotated[OnePath, Option("a folder written by classify", "INDEX")]
InputPaths = Annotated[Paths, Option("files of papers, or folders or patterns of them", "INPUT")]
InputPathsOrTables = Annotated[
    PathsOrTables,
    Option("files of papers, folders or patterns of them, or table:NAME for a Spark table", "INPUT"),
]
LabelledPaths = Annotated[
    Paths, Option("a corpus, whose test split is used, or files of labelled papers", "INPUT")
]
Language = Annotated[str | None, Option("the language of the taxonomy's names", "CODE", unset="en")]
ConceptScheme = Annotated[
    str | None,
    Option(
        "the scheme to read, where an RDF file has several", "URI", unset="all but the targets of mappings"
    ),
]
MergeNames = Annotated[
    bool, Option("make one topic, with several parents, of those that share a name, as in MeSH")
]
MaxRejects = Annotated[
    float, Option("stop if a greater share of records is rejected", "SHARE", minimum=0, maximum=1)
]
Reuse = Annotated[
    bool,
    Option("leave `out` as it is if it was made from these very inputs and settings", python_only=True),
]


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
    """For a command that reads papers."""

    format: Annotated[
        str | None, Option("the files' format, such as csv, jsonl or ris", "NAME", "detected", group=_READING)
    ] = None
    encoding: Annotated[
        str | None, Option("the files' text encoding, such as cp1251", "NAME", "detected", group=_READING)
    ] = None
    fields: Annotated[
        Mapping[str, str] | None,
        Option(
            "the column, key or tag that holds a field, such as id, title, labels, authors, body or deleted",
            "FIELD=COLUMN",
            unset="detected",
            flag="--field",
            group=_READING,
        ),
    ] = None

    @property
    def reading(self) -> "ReadOptions":
        """The three as one value, which is how the rest of the package takes them."""
        from hmltc.data.readers.base import ReadOptions

        return ReadOptions.of(self.format, self.encoding, self.fields)

    def other_faults(self) -> Iterator[str]:
        from hmltc.data.readers.base import ReadOptions
        from hmltc.data.readers.formats import check_format_name

        yield from faults_of(check_format_name, self.format)
        yield from faults_of(ReadOptions.of, None, self.encoding, None)
        for field, column in (self.fields or {}).items():
            yield from faults_of(ReadOptions.of, None, None, {field: column})


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadingOptions):
    """For a command that reads papers and their labels."""

    labels: Annotated[
        OnePath | None, Option("a table of id and labels", "FILE", unset="the papers' own labels")
    ] = None
    branches: Annotated[
        Literal["all", "top"], Option("which branches of a CCSXML label count: all, or the most relevant")
    ] = "all"
