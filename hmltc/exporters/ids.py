"""Papers' ids that a catalogue cannot match with its records."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.index.index_versions import Version
from hmltc.index.local_keys import SUFFIX_PATTERN

# hmltc makes these up, for a record that has no id and for one whose key another record has too.
MADE_UP = rf"^text:[0-9a-f]{{24}}$|{SUFFIX_PATTERN}"


@dataclass(frozen=True)
class IdRule:
    advice: str  # what the catalogue matches on, and how to get such ids
    never: str = MADE_UP  # These two are patterns for RE2.
    always: str = ""
    most_bytes: int | None = None

    def fits(self, ids: pa.StringArray) -> pa.BooleanArray:
        fits = pc.and_not(
            pc.match_substring_regex(ids, self.always), pc.match_substring_regex(ids, self.never)
        )
        return (
            pc.and_(fits, pc.less_equal(pc.binary_length(ids), self.most_bytes)) if self.most_bytes else fits
        )

    def check(self, version: Version) -> None:
        """Refuse an index in which no id fits. A few stray ones are left out later, and stop no night."""
        example = None
        for batch in version.batches("rows", ["id"]):
            if self.fits(batch["id"]).true_count:
                return
            example = example or batch["id"][0].as_py()
        if example is not None:
            raise InputError(
                f"No record can match the ids in {version.index}, such as {example!r:.80}. {self.advice}"
            )
