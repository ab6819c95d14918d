"""The options of the commands that write an index."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, faults_of
from hmltc.commands.options.shared import (
    MAX_REJECTS,
    InputPathsOrTables,
    Language,
    MaxRejects,
    ModelPath,
    ReadingOptions,
    Reuse,
)
from hmltc.core.limits import FLOOR, LONGEST_RANKING, RANKING_LENGTH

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
