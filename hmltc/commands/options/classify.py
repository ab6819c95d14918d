"""The options of the commands that write an index."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from hmltc.commands.options.base import OnePath, Option, Options, as_inputs, faults_of
from hmltc.commands.options.evaluate import Precision, Recall
from hmltc.commands.options.shared import (
    MAX_REJECTS,
    ConceptScheme,
    InputPathsOrTables,
    Language,
    MaxRejects,
    ModelPath,
    ReadingOptions,
    Reuse,
)
from hmltc.core.errors import choices_hint
from hmltc.core.limits import FLOOR, LONGEST_RANKING, RANKING_LENGTH
from hmltc.index.defaults import KEPT_VERSIONS, MAX_CHANGES, MAX_DELETIONS

_DECIDING = "how scores become topics (the index remembers these, and a change needs no rescoring)"
_LIMITS = "when to stop, and publish nothing (these hold for one run)"
_AS_GIVEN = ("threshold", "precision", "recall", "format", "encoding", "fields")
_WHOLE_NUMBERS = ("max_topics", "limit", "keep_versions")
_OF_TAXONOMY = ("language", "concept_scheme")
_REMEMBERED = (
    *_AS_GIVEN,
    *_WHOLE_NUMBERS,
    *_OF_TAXONOMY,
    "taxonomy",
    "block",
    "keep",
    "explain",
    "corrections",
)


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
    precision: Precision = None
    recall: Recall = None
    limit: Annotated[
        int | None,
        Option(
            "the length of each paper's ranking",
            "N",
            unset=str(RANKING_LENGTH),
            minimum=1,
            maximum=LONGEST_RANKING,
            advice=f"An index keeps scores for a ranking of up to {LONGEST_RANKING}. "
            "For a longer ranking, use suggest or predict.",
            group=_DECIDING,
        ),
    ] = None
    block: Annotated[
        str | Sequence[str],
        Option("topics that are never given, nor any below them", "TOPIC", group=_DECIDING),
    ] = ()
    taxonomy: Annotated[
        OnePath | None,
        Option("a newer version of the model's taxonomy", "FILE", "the model's", group=_DECIDING),
    ] = None
    language: Language = None
    concept_scheme: ConceptScheme = None
    corrections: Annotated[
        OnePath | None,
        Option(
            "a table of id and topics that overrule the model; the index remembers them",
            "FILE",
            group=_DECIDING,
        ),
    ] = None
    forget: Annotated[
        str | Sequence[str],
        Option("drop a setting that the index remembers, such as block, precision or field", "OPTION"),
    ] = ()
    max_rejects: MaxRejects = MAX_REJECTS
    max_deletions: Annotated[
        float,
        Option(
            "the share of the index's papers that a whole collection may lack",
            "SHARE",
            minimum=0,
            maximum=1,
            group=_LIMITS,
        ),
    ] = MAX_DELETIONS
    max_changes: Annotated[
        float | None,
        Option(
            "the share of the index's headings that a run may take away; 1 also lets fields go missing",
            "SHARE",
            unset=str(MAX_CHANGES),
            minimum=0,
            maximum=1,
            advice="It is a share: for half, give 0.5.",
            group=_LIMITS,
        ),
    ] = None
    keep_versions: Annotated[
        int | None,
        Option(
            "how many versions of the index stay; runs that change nothing clear no way back",
            "N",
            str(KEPT_VERSIONS),
            minimum=1,
        ),
    ] = None
    compact: Annotated[
        bool, Option("write every row again, into the version's own folder rows; nothing is rescored")
    ] = False
    reuse: Reuse = False
    remember: Annotated[
        bool, Option("take the settings that are not given from the index's last run", python_only=True)
    ] = True

    def other_faults(self) -> Iterator[str]:
        from hmltc.index.kept_fields import parse_keep

        yield from super().other_faults()
        yield from faults_of(parse_keep, as_inputs(self.keep))
        for name in sorted(self.forgotten().difference(_REMEMBERED)):
            flags = (known.replace("_", "-").replace("fields", "field") for known in _REMEMBERED)
            flag = name.replace("_", "-")
            yield f"An index remembers no setting {flag!r} to forget. {choices_hint(flag, flags)}"

    def forgotten(self) -> set[str]:
        """The names of the options, whether they were written as flags or as in Python."""
        names = {name.strip().lstrip("-").replace("-", "_") for name in as_inputs(self.forget)}
        return {"fields" if name == "field" else name for name in names}

    def given_settings(self) -> dict[str, Any]:
        """Those among the options that the index is to remember, as `IndexSettings` holds them."""
        from hmltc.core.storage import Location
        from hmltc.index.kept_fields import parse_keep

        names = (*_AS_GIVEN, *_WHOLE_NUMBERS, *(_OF_TAXONOMY if self.taxonomy else ()))
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        given |= {name: int(given[name]) for name in _WHOLE_NUMBERS if name in given}
        if self.taxonomy:
            given["taxonomy"] = str(Location.of(self.taxonomy))
        if blocked := as_inputs(self.block):
            given["block"] = sorted(set(filter(None, blocked)))
        if kept := as_inputs(self.keep):
            given["keep"] = parse_keep(kept)
        if self.explain:
            given["explain"] = True
        return given


@dataclass(frozen=True)
class RollbackOptions(Options):
    target: Annotated[
        OnePath, Option("a folder written by classify, or a registered model", "INDEX|models:/NAME")
    ]
    _: KW_ONLY
    to: Annotated[
        int | None, Option("the version to bring back", "VERSION", unset="the one before", minimum=1)
    ] = None
    undo_corrections: Annotated[
        bool, Option("also undo the corrections that files have brought since; decisions in review stay")
    ] = False
