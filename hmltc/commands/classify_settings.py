"""The settings of a night: those that the index remembers, and in their place those that were given."""

from dataclasses import dataclass, replace
from typing import Any

from hmltc.commands.options.classify import ClassifyOptions
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.formats import read_newer
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.index.index_settings import IndexSettings
from hmltc.index.index_versions import Version
from hmltc.scoring.decisions import Decider, Policy, successors


@dataclass(frozen=True)
class ChosenSettings:
    settings: IndexSettings
    changed: dict[str, Any]  # those that this run changes, with their earlier values
    policy: Policy
    notes: list[str]


def choose_settings(
    options: ClassifyOptions, previous: Version | None, fingerprint: str, model: Decider
) -> ChosenSettings:
    """`fingerprint` is the model's."""
    earlier = _remembered(previous, fingerprint, model.taxonomy)
    start = earlier.without(options.forgotten()) if options.remember else IndexSettings()
    settings = start.updated(options.given_settings())
    notes = []

    taxonomy = model.taxonomy
    if options.taxonomy:
        taxonomy = read_newer(options.taxonomy, model.taxonomy, settings.language, settings.concept_scheme)
    elif previous and settings.taxonomy:
        if _is_for_this_taxonomy(previous, model.taxonomy):
            taxonomy = previous.taxonomy
        else:
            notes.append(
                f"This model has another taxonomy than the last one, so its own takes the place of "
                f"{settings.taxonomy}. If that is still the newer, give --taxonomy again."
            )
            settings = replace(settings, taxonomy=None)
            earlier = replace(earlier, taxonomy=None)  # The model changed it, and not the user.

    if options.block:
        settings = replace(settings, block=_topic_ids(settings.block, taxonomy))
        Policy(model, taxonomy, blocked=tuple(settings.block))  # It refuses a topic that is mistyped.
    elif unknown := [id_ for id_ in settings.block if not successors(id_, taxonomy)]:
        notes.append(f"Blocked, but no longer in the taxonomy: {', '.join(unknown)}.")
    changed = earlier.differing_from(settings)
    if "corrections" in options.forgotten():
        changed["corrections"] = True
    return ChosenSettings(settings, changed, settings.policy(model, taxonomy), notes)


def _topic_ids(labels: list[str], taxonomy: Taxonomy) -> list[str]:
    """From names, or ids in any spelling. What names no topic stays as it is."""
    resolver = LabelResolver(taxonomy)
    ids = ([label] if label in taxonomy else resolver.topics(label) or [label] for label in labels)
    return sorted({id_ for found in ids for id_ in found})


def _remembered(previous: Version | None, fingerprint: str, model_taxonomy: Taxonomy) -> IndexSettings:
    if previous is None:
        return IndexSettings()
    settings = IndexSettings.of(previous)
    # Before format 3, only its copy shows that an index was given a newer taxonomy.
    is_old_with_this_model = (
        previous.manifest["model_facts"] is None and previous.manifest["model"] == fingerprint
    )
    if is_old_with_this_model and previous.taxonomy.fingerprint != model_taxonomy.fingerprint:
        return replace(settings, taxonomy="(the index's own copy)")
    return settings


def _is_for_this_taxonomy(previous: Version, model_taxonomy: Taxonomy) -> bool:
    """Whether the remembered taxonomy was given as a newer version of this one."""
    facts = previous.manifest["model_facts"]
    return facts is None or facts["taxonomy"] == model_taxonomy.fingerprint
