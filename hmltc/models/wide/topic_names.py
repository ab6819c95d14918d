"""The forms in which a topic's names and synonyms may stand in a text."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.analysis import Analyser, StemmedTexts

_QUALIFIER = re.compile(r"\s*[(<\[][^()<>\[\]]*[)>\]]")


def forms_of(name: str) -> list[str]:
    """A name without its bracketed qualifier, and also turned round if it has a comma: "Pain, Chronic"."""
    bare = _QUALIFIER.sub("", name).strip() or name
    parts = bare.split(", ")
    return [bare] if len(parts) == 1 else [bare, " ".join(reversed(parts))]


@dataclass(frozen=True)
class TopicNames:
    """The forms of all names, topic by topic."""

    whole: StemmedTexts  # each topic's own name, with its qualifier
    forms: StemmedTexts
    texts: pa.Array  # for each form, the name or synonym that it comes from
    topic: np.ndarray
    is_synonym: np.ndarray

    @classmethod
    def of(cls, taxonomy: Taxonomy, analyser: Analyser) -> Self:
        names = taxonomy.name_array.to_pylist()
        synonyms = taxonomy.other_names_array.to_pylist()
        rows: dict[tuple[int, str], str] = {}
        for topic, (name, others) in enumerate(zip(names, synonyms, strict=True)):
            for text in (name, *others):
                for form in forms_of(text):
                    rows.setdefault((topic, form.lower()), text)
        return cls(
            whole=analyser.words(taxonomy.name_array),
            forms=analyser.words(pa.array([form for _, form in rows])),
            texts=pa.array(rows.values(), pa.string()),
            topic=np.array([topic for topic, _ in rows], np.int32),
            is_synonym=np.array([text != names[topic] for (topic, _), text in rows.items()]),
        )

    @property
    def first_forms(self) -> np.ndarray:
        """Topic `t` has the forms from `first_forms[t]` up to `first_forms[t + 1]`."""
        return np.searchsorted(self.topic, np.arange(len(self.whole) + 1)).astype(np.int32)
