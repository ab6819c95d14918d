"""The options of `taxonomy`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Options
from hmltc.commands.options.shared import ConceptScheme, Language, MergeNames


@dataclass(frozen=True)
class TaxonomyOptions(Options):
    file: Annotated[OnePath, Option("a taxonomy, or a corpus, model or index", "FILE")]
    _: KW_ONLY
    diff: Annotated[
        OnePath | None, Option("a newer version: list what was added, removed, renamed and moved", "NEWER")
    ] = None
    language: Language = None
    concept_scheme: ConceptScheme = None
    under: Annotated[
        str | None, Option("show the tree below this id, name or path", "TOPIC", unset="the whole tree")
    ] = None
    merge_names: MergeNames = False

    def other_faults(self) -> Iterator[str]:
        if self.diff and self.under:
            yield "under chooses a part of the tree, and diff shows no tree. Give one of them."
