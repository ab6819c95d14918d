"""What `themes` finds, and the file in which an index keeps it for its report."""

from typing import TypedDict

from hmltc.core.versioning import check_format_version
from hmltc.data.taxonomy.changes import NamedTopic
from hmltc.index.index_versions import Version

THEMES = "themes.json"
FORMAT_VERSION = 1


class ThemeConcept(TypedDict):
    name: str
    papers: int  # in the whole collection


class ThemePaper(TypedDict):
    id: str
    title: str  # or the start of its abstract


class NearTopic(NamedTopic):
    share: float  # of the theme's papers that have it as their best place


class Theme(TypedDict):
    name: str
    papers: int  # scaled up from the sample
    share: float
    concepts: list[ThemeConcept]
    examples: list[ThemePaper]
    nearest_topics: list[NearTopic]
    named_topics: list[NamedTopic]  # that have one of the concepts as a name, and so may only lack examples
    confidence: float  # the mean score of its papers' best places
    novelty: float | None  # the share of its concepts' use that training did not have; None if not known


class ThemesResult(TypedDict):
    """What `hmltc.themes` returns."""

    version: int
    model: str
    papers: int  # of the index, whose text is in the inputs
    sampled: int
    confidence: float  # the mean over all sampled papers
    themes: list[Theme]


def save_themes(version: Version, result: ThemesResult) -> None:
    """Beside the versions, which are never changed, so that the reports of later nights show it too."""
    (version.index / THEMES).write_json({"format_version": FORMAT_VERSION, "result": result})


def load_themes(version: Version) -> ThemesResult | None:
    """The themes that were last found, unless the index has had another model since."""
    file = version.index / THEMES
    if not file.exists():
        return None
    stored = file.read_json()
    check_format_version(file, stored.get("format_version"), FORMAT_VERSION)
    result: ThemesResult = stored["result"]
    return result if result["model"] == version.manifest["model"] else None
