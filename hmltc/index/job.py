"""What a run of `classify` is to do, and what follows from that."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hmltc import __version__
from hmltc.core.folders import FORMAT_VERSIONS, ModelManifest, fingerprint
from hmltc.core.folders.index_manifest import ModelFacts, NightInputs, SnapshotOutcome
from hmltc.core.storage import Location
from hmltc.data.readers.base import Source
from hmltc.index.corrections import CORRECTIONS, Corrections, recorrected_keys
from hmltc.index.digests import recoded_topics
from hmltc.index.index_settings import IndexSettings
from hmltc.index.index_versions import Version, next_number
from hmltc.index.inputs import HashedInputs
from hmltc.index.record_fields import RecordFields
from hmltc.index.writer import Destination, RowMaker
from hmltc.models.base import is_slow
from hmltc.models.catalogue import scorer_class
from hmltc.scoring.decisions import Policy


@dataclass(frozen=True)
class ClassifyJob:
    index: Location
    previous: Version | None
    scratch: Location
    model: Location
    model_manifest: ModelManifest
    inputs: HashedInputs
    files: list[Source]  # those of the inputs that are not copies of Spark tables
    settings: IndexSettings
    changed_settings: dict[str, Any]  # those that the user has just changed, with their earlier values
    policy: Policy
    trained: np.ndarray  # whether the model can give each of its topics
    corrections: Corrections
    corrected_tonight: Collection[str]  # the keys of the papers in this run's file of corrections
    delta: bool
    compact: bool
    max_rejects: float
    max_deletions: float
    max_changes: float | None  # None for the default, which makes allowances
    notes: list[str]  # on what was passed over in making the job

    @property
    def fingerprint(self) -> str:
        """The model's."""
        return self.model_manifest["fingerprint"]

    @property
    def fields(self) -> RecordFields:
        return self.inputs.fields

    @property
    def indexed(self) -> int:
        return self.previous.manifest["papers"] if self.previous else 0

    @property
    def has_new_model(self) -> bool:
        return self.previous is None or self.previous.manifest["model"] != self.fingerprint

    @property
    def keeps_scores(self) -> bool:
        """Whether the last version's scores serve this run. If not, it needs every paper's text."""
        if self.previous is None or self.has_new_model:
            return False
        return self.settings.limit <= self.previous.manifest["longest_ranking"]

    @property
    def repeated_snapshot(self) -> SnapshotOutcome | None:
        """What this snapshot will find, if the index was last made from the very same one."""
        last = self.previous.manifest["snapshot"] if self.previous and self.keeps_scores else None
        if last is None or self.delta or last["contents"] != self.inputs.contents:
            return None
        return last if last["explained"] or not self.settings.explain else None

    @property
    def is_slow(self) -> bool:
        return self.settings.explain or is_slow(scorer_class(self.model_manifest["scorer"]))

    @property
    def fields_redefined(self) -> set[str]:
        """Those that the user has just told it to read from another column."""
        redefined = set()
        for setting in self.changed_settings.keys() & {"fields", "keep"}:
            differing = self.changed_settings[setting].items() ^ getattr(self.settings, setting).items()
            redefined |= {
                name for name, _ in differing if setting == "fields" or name not in self.fields.scored
            }
        return redefined

    @property
    def model_facts(self) -> ModelFacts:
        model = self.policy.model
        f1 = self.model_manifest["dev"].get("direct_micro_f1") or 0.0
        return ModelFacts(taxonomy=model.taxonomy.fingerprint, f1=f1, own_labels=model.own_labels)

    @property
    def night_inputs(self) -> NightInputs:
        return NightInputs(papers=fingerprint(self.inputs.contents), delta=self.delta)

    @property
    def decisions(self) -> str:
        """While this is the same, a row that has the same scores and correction is the same."""
        policy = self.policy
        settings = [policy.threshold, policy.max_topics, policy.blocked, policy.limit]
        return fingerprint(
            self.fingerprint,
            policy.taxonomy.fingerprint,
            settings,
            policy.precision,
            policy.recall,
            __version__,
        )

    @property
    def is_up_to_date(self) -> bool:
        """Whether the last version was made from these very inputs, settings and corrections."""
        if self.previous is None or self.changed_settings or self.recorrected:
            return False
        manifest = self.previous.manifest
        return manifest["inputs"] == self.night_inputs and not self.destination.is_whole

    @cached_property
    def recorrected(self) -> list[str]:
        """The keys of the papers whose correction is new, changed or withdrawn."""
        earlier = (self.previous.folder / CORRECTIONS).read_table() if self.previous else None
        return recorrected_keys(earlier, self.corrections.table)

    @cached_property
    def destination(self) -> Destination:
        decides_alike = self.previous is not None and self.previous.manifest["decisions"] == self.decisions
        shares_files = self.keeps_scores and decides_alike and not self.compact
        return Destination(self.index, next_number(self.previous), is_whole=not shares_files)

    @cached_property
    def maker(self) -> RowMaker:
        recoded = pa.array([], pa.string())
        if self.previous and self.destination.is_whole:
            recoded = recoded_topics(self.previous, self.policy.taxonomy)
        return RowMaker(self.destination.number, self.fingerprint, self.policy, self.corrections, recoded)

    @property
    def scored_prefix(self) -> str:
        """Files of new scores are named so that the next run can use them if this one stops."""
        kind = "explained" if self.settings.explain else "scored"
        return f"{kind}-{self.fingerprint}-{FORMAT_VERSIONS['index']}"
