"""What the recipes that start from seed concepts have in common."""

import logging

import numpy as np
from pydantic import Field

from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint_files
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus, Selection
from hmltc.data.taxonomy import Taxonomy
from hmltc.features.concepts.mined_concepts import Concepts
from hmltc.features.weighting import l1_normalise
from hmltc.models.base import Fitted, Recipe, Scorer
from hmltc.models.seeds.file import Seed, amend, read_seeds
from hmltc.models.seeds.matching import match_topics
from hmltc.models.seeds.stored_seeds import Seeds
from hmltc.models.splits import given_dev

log = logging.getLogger(__name__)

_REMEDY = "Add descriptions in the papers' language, or name concepts with seed_concepts=FILE."


class SeededRecipe(Recipe):
    """A recipe that knows topics by their concepts, and so can give those that have no examples."""

    seed_concepts: str | None = Field(None, min_length=1)

    @property
    def needs_concepts(self) -> bool:
        return True

    def inputs(self, corpus: Corpus) -> dict[str, str]:
        if self.seed_concepts is None:
            return {}
        self.given_seeds(corpus.taxonomy)  # Faults in the file show now, before concepts are mined.
        return {"seed_concepts": fingerprint_files([Location.of(self.seed_concepts)])}

    def given_seeds(self, taxonomy: Taxonomy) -> list[Seed]:
        if self.seed_concepts is None:
            return []
        return read_seeds(Location.of(self.seed_concepts), taxonomy)

    def find_seeds(self, taxonomy: Taxonomy, concepts: Concepts) -> Seeds:
        """Those that the topics' texts point to, but for the topics whose seeds the user gave."""
        weights = match_topics(taxonomy, concepts)
        if given := self.given_seeds(taxonomy):
            weights = l1_normalise(amend(weights, given, concepts))
        if not weights.nnz:
            raise InputError(f"No topic's name or description matches a concept of the papers. {_REMEDY}")
        seeds = Seeds(taxonomy, concepts, weights.astype(np.float32).sorted_indices())
        if unmatched := seeds.unmatched:
            examples = ", ".join(map(repr, unmatched[:3]))
            log.warning("No concept matches %d of the topics (%s). %s", len(unmatched), examples, _REMEDY)
        return seeds


def fitted_on_seeds(scorer: Scorer, seeds: Seeds, train: Selection) -> Fitted:
    """Such a scorer can give every topic, and rank inner ones too."""
    return Fitted(
        scorer,
        train,
        given_dev(train.corpus),
        trained=np.ones(len(seeds.taxonomy), dtype=bool),
        ranks_inner_topics=True,
        details={"concepts": len(seeds.concepts), "topics_without_concepts": len(seeds.unmatched)},
    )
