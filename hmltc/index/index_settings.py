"""The settings that shape an index. It remembers them, so that a bare command gives yesterday's rules."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from hmltc.core.limits import RANKING_LENGTH
from hmltc.data.readers.base import ReadOptions
from hmltc.data.taxonomy import Taxonomy
from hmltc.index.defaults import KEPT_VERSIONS
from hmltc.index.index_versions import Version, finished_numbers
from hmltc.scoring.decisions import Decider, Policy, successors

DECIDING = ("threshold", "precision", "recall", "max_topics", "block", "taxonomy", "corrections")
"""Those that choose a paper's topics from its scores."""

# Each is of no use without the other.
_DEPENDENTS = {"precision": ("recall",), "taxonomy": ("language", "concept_scheme")}


@dataclass(frozen=True)
class IndexSettings:
    """Each has the name of its option of `classify`."""

    threshold: float | None = None
    precision: float | None = None
    recall: float | None = None
    max_topics: int | None = None
    limit: int = RANKING_LENGTH
    block: list[str] = field(default_factory=list)
    taxonomy: str | None = None  # where it was read. The index has a copy.
    language: str | None = None
    concept_scheme: str | None = None
    format: str | None = None
    encoding: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    keep: dict[str, str] = field(default_factory=dict)  # a kept field -> the input's name for it
    explain: bool = False
    keep_versions: int = KEPT_VERSIONS

    @classmethod
    def of(cls, version: Version) -> Self:
        stored = dict(version.manifest["settings"])
        if version.manifest["format_version"] < 3:  # It does not say how many versions were to stay.
            stored["keep_versions"] = max(KEPT_VERSIONS, len(finished_numbers(version.index)))
        return cls(**stored)

    def without(self, names: Collection[str]) -> Self:
        """With these settings at their defaults."""
        defaults = asdict(IndexSettings())
        dropped = {*names, *(dependent for name in names for dependent in _DEPENDENTS.get(name, ()))}
        return replace(self, **{name: defaults[name] for name in dropped & defaults.keys()})

    def updated(self, given: Mapping[str, Any]) -> Self:
        """A setting that is given replaces the remembered one. Each of `fields` is a setting of its own."""
        return replace(self, **{**given, "fields": {**self.fields, **given.get("fields", {})}})

    def differing_from(self, other: "IndexSettings") -> dict[str, Any]:
        others = asdict(other)
        return {name: value for name, value in asdict(self).items() if value != others[name]}

    @property
    def in_force(self) -> dict[str, Any]:
        return self.differing_from(IndexSettings())

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.format, self.encoding, self.fields)

    def policy(self, model: Decider, taxonomy: Taxonomy) -> Policy:
        """A blocked topic may be older than the model. Its successors are blocked in its place, if it has any."""
        blocked = tuple(sorted({new for id_ in self.block for new in successors(id_, taxonomy)}))
        return Policy(
            model,
            taxonomy,
            threshold=self.threshold,
            max_topics=self.max_topics,
            blocked=blocked,
            limit=self.limit,
            precision=self.precision,
            recall=self.recall or 0.0,
        )


def reading_of(version: Version, given: ReadOptions) -> ReadOptions:
    """How a version's input was read, with what is given in its place."""
    settings = IndexSettings.of(version)
    return ReadOptions(
        format=given.format or settings.format,
        encoding=given.encoding or settings.encoding,
        fields={**settings.fields, **given.fields},
        koha_ids=has_koha_ids(version),
    )


def has_koha_ids(version: Version) -> bool:
    """An index that began before format 3 made such records' ids from their text, and its ids must not change."""
    return version.manifest["first_format"] >= 3


def policy_of(version: Version, model: Decider) -> Policy:
    """The policy by which a version's rows were decided, given its model."""
    return IndexSettings.of(version).policy(model, version.taxonomy)
