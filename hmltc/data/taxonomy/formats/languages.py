"""Choosing among a vocabulary's languages."""

from collections import Counter
from collections.abc import Iterable

from hmltc.core.errors import UsageError
from hmltc.core.storage import Location


def rank_languages(file: Location, used: Iterable[str], wanted: str | None) -> dict[str, int]:
    """A rank for each tag: the wanted language, no tag, English, and then the rest from the commonest down."""
    counts = Counter(used)
    first = (wanted or "en").lower().replace("_", "-")
    tagged = sorted(tag for tag in counts if tag)
    if wanted and tagged and "" not in counts and _base(first) not in map(_base, tagged):
        raise UsageError(f"{file} has no names in the language {wanted!r}. It has: {', '.join(tagged)}.")

    def preference(tag: str) -> tuple[bool, bool, bool, bool, int, str]:
        return tag != first, _base(tag) != _base(first), bool(tag), _base(tag) != "en", -counts[tag], tag

    return {tag: rank for rank, tag in enumerate(sorted(counts, key=preference))}


def _base(tag: str) -> str:
    return tag.partition("-")[0]
