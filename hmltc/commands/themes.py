"""`hmltc themes`."""

import logging

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.themes import ThemesOptions
from hmltc.data.readers.formats import find_sources
from hmltc.index.index_settings import reading_of
from hmltc.index.index_versions import Version
from hmltc.scoring.drift import load_profile
from hmltc.web.discovery.results import ThemesResult, save_themes
from hmltc.web.discovery.sample import sample_index
from hmltc.web.discovery.themes import find_themes

log = logging.getLogger(__name__)


@command(ThemesOptions)
def themes(options: ThemesOptions) -> ThemesResult:
    """Find clusters of concepts that are common in a collection, but that its model or taxonomy lacks.

    The index keeps the result, and its report shows it until the model changes.

    Args:
        The fields of `ThemesOptions`.

    Returns:
        The `themes`, weightiest first, each with its count, concepts, example papers and nearest topics.

    Raises:
        InputError: `index` is not an index or is damaged, or none of its papers is in the inputs.

    Example:
        >>> [theme["name"] for theme in hmltc.themes("index", "papers.jsonl")["themes"]]
    """
    version = Version.current(options.index)
    version.check()
    profile = load_profile(version.folder)
    taxonomy = version.taxonomy
    sources = find_sources(as_paths(options.inputs), reading_of(version, options.reading))
    sample = sample_index(version, sources, options.sample)
    result = ThemesResult(
        version=version.number,
        model=version.manifest["model"],
        papers=sample.population,
        sampled=len(sample.papers),
        confidence=round(float(sample.confidence.mean()), 3),
        themes=find_themes(sample, taxonomy, profile.lexicon if profile else None, options.limit),
    )
    try:
        save_themes(version, result)
    except OSError as error:
        log.warning("The report will not show these themes, since the index cannot be written: %s", error)
    return result
