"""A taxonomy while it is being read: rows about one topic are merged, and retired topics are taken out."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.taxonomy.columns import MAX_TOPICS
from hmltc.data.taxonomy.cycles import without_cycles
from hmltc.data.taxonomy.tree import Taxonomy, Topic, topic_table


class TaxonomyBuilder:
    def __init__(self, file: Location) -> None:
        self.file = file
        self.problems: list[str] = []
        self._topics: dict[str, Topic] = {}
        self._first_lines: dict[str, int] = {}
        self._repeats: dict[str, list[Topic]] = {}
        self._successors: dict[str, set[str]] = {}

    def add(self, topic: Topic, line: int = 0) -> None:
        """A topic may come many times, as with each of its parents, but with one name."""
        known = self._topics.setdefault(topic.id, topic)
        if known is topic:
            self._first_lines[topic.id] = line
            if len(self._topics) > MAX_TOPICS:
                raise too_many_topics(self.file)
        elif known.name and topic.name and known.name != topic.name:
            raise InputError(
                f"{self.file}, line {line}: the id {topic.id!r} is named {topic.name!r}, but {known.name!r} "
                f"on line {self._first_lines[topic.id]}. Give each topic an id of its own, and one name."
            )
        elif topic != known:
            self._repeats.setdefault(topic.id, []).append(topic)
            if topic.name and not known.name:
                self._topics[topic.id] = replace(known, name=topic.name)
                self._first_lines[topic.id] = line

    def retire(self, id_: str, successors: Iterable[str]) -> None:
        self._successors.setdefault(id_, set()).update(successors)

    def build(self, *, break_cycles: bool = False) -> Taxonomy:
        """A cycle is an error unless `break_cycles` is set, for published files that users cannot mend."""
        topics = self._current_topics()
        replaced = {id_: _follow([id_], self._successors) for id_ in self._successors}
        if lost := sorted({id_ for ids in replaced.values() for id_ in ids if id_ not in topics}):
            self.problems.append(f"Replacements that are never defined, such as {lost[0]!r}: {len(lost):,}.")
        defined = {old: [id_ for id_ in ids if id_ in topics] for old, ids in replaced.items()}
        try:
            table = topic_table(list(topics.values()))
            if break_cycles and topics:
                table, problems = without_cycles(table)
                self.problems += problems
            return Taxonomy.from_table(table, defined, self.problems)
        except InputError as error:
            raise InputError(f"{self.file}: {error}") from None

    def _current_topics(self) -> dict[str, Topic]:
        topics = self._topics
        for id_, topic in topics.items():
            if id_ in self._repeats or not topic.name:
                topics[id_] = _merge_rows(topic, self._repeats.get(id_, []))
        if not self._successors:
            return topics
        retired = {id_: topics.pop(id_).parents if id_ in topics else () for id_ in self._successors}
        for topic in topics.values():
            if retired.keys() & topic.parents:  # The subtopics of a retired topic move up to its parents.
                topics[topic.id] = replace(topic, parents=tuple(_follow(topic.parents, retired)))
        return topics


def too_many_topics(file: Location) -> InputError:
    return InputError(f"{file} is over the limit of {MAX_TOPICS:,} topics.")


def nul_error(file: Location, line: int) -> InputError:
    return InputError(
        f"{file}, line {line}: there is a NUL byte, which no text has. Remove it, or export the file again."
    )


def _merge_rows(first: Topic, repeats: list[Topic]) -> Topic:
    rows = [first, *repeats]
    return Topic(
        id=first.id,
        name=first.name or first.id,
        parents=tuple(parent for row in rows for parent in row.parents),
        description=" ".join(sorted({row.description for row in rows} - {""})),
        other_names=tuple(name for row in rows for name in row.other_names),
        other_ids=tuple(id_ for row in rows for id_ in row.other_ids),
        kind=max(row.kind for row in rows),
        heading=max(row.heading for row in rows),
    )


def _follow(ids: Iterable[str], links: Mapping[str, Collection[str]]) -> set[str]:
    """Where chains of links from these ids end."""
    seen = set(ids)
    waiting = list(seen)
    while waiting:
        new = set(links.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    return {id_ for id_ in seen if id_ not in links}
