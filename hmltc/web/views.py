"""What the pages of `review` and `serve` show of a topic and of a paper."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal, NamedTuple, TypeAlias, TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import UsageError
from hmltc.data.metadata import name_and_identifier
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.csr import row_entries
from hmltc.scoring.explanations.contributions import SEPARATOR
from hmltc.web.evidence import Explanation

MARKED_FIELDS: Final = ("title", "keywords", "abstract")
_MOST_CHILDREN = 500

Group: TypeAlias = Literal["given", "added", "runner-up", "record"]
"""Why a heading is listed: the model gives it, a person added it, it came close, or only the record has it."""


class TopicLabel(TypedDict):
    id: str
    name: str
    context: str  # its first broader topic, or else its kind
    shares_name: bool  # with another topic, so that it needs its context


class TopicCard(TopicLabel):
    scope_note: str
    synonyms: list[str]
    parents: list[TopicLabel]
    children: list[TopicLabel]
    more_children: int  # that there was no room for


class Heading(TopicLabel, Explanation):
    group: Group
    score: float | None  # as a label in its own right; None if the model did not consider it
    in_record: bool


class PaperText(TypedDict):
    title: str
    abstract: str
    keywords: str  # joined as the spans of evidence count them
    authors: list[str]
    venue: str
    publisher: str
    year: int | None
    classes: list[str]


class MarcCoding(NamedTuple):
    """The options of `export` by which topics become MARC fields."""

    scheme: str | None = None
    uri_prefix: str | None = None
    agency: str | None = None


@dataclass(frozen=True)
class TopicViews:
    taxonomy: Taxonomy
    names: pa.StringArray  # by column, in the language to show

    def check(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            if id_ not in self.taxonomy:
                raise UsageError(f"The taxonomy has no topic {id_!r}.")

    def name(self, id_: str) -> str:
        """A topic that has left the taxonomy goes by its id."""
        return self.names[self.taxonomy.column[id_]].as_py() if id_ in self.taxonomy else id_

    def label(self, id_: str) -> TopicLabel:
        topic = self.taxonomy[id_]
        kind = "" if topic.kind == "topic" else topic.kind
        context = self.name(topic.parents[0]) if topic.parents else kind
        name = self.name(id_)
        return TopicLabel(id=id_, name=name, context=context, shares_name=name in self._shared_names)

    def card(self, id_: str) -> TopicCard:
        self.check([id_])
        topic = self.taxonomy[id_]
        label = self.label(id_)
        columns, _ = row_entries(self.taxonomy.children, self.taxonomy.column[id_])
        children = self._by_name(self.taxonomy.id_array.take(columns).to_pylist())
        return TopicCard(
            **label,
            scope_note=topic.description,
            synonyms=[
                name for name in dict.fromkeys((topic.name, *topic.other_names)) if name != label["name"]
            ],
            parents=[self.label(parent) for parent in self._by_name(topic.parents)],
            children=[self.label(child) for child in children[:_MOST_CHILDREN]],
            more_children=len(children[_MOST_CHILDREN:]),
        )

    @cached_property
    def _shared_names(self) -> set[str]:
        counted = pc.value_counts(self.names)
        return set(counted.field("values").filter(pc.greater(counted.field("counts"), 1)).to_pylist())

    def _by_name(self, ids: Iterable[str]) -> list[str]:
        return sorted(ids, key=lambda id_: self.name(id_).casefold())


def paper_text(paper: Papers) -> PaperText:
    (fields,) = paper.with_lead_as_abstract()
    return PaperText(
        title=fields["title"],
        abstract=fields["abstract"],
        keywords=SEPARATOR.join(fields["keywords"]),
        authors=[name_and_identifier(author)[0] or author for author in fields["authors"]],
        venue=fields["venue"],
        publisher=fields["publisher"],
        year=fields["year"],
        classes=fields["classes"],
    )
