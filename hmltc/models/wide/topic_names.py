"""The forms in which a topic's names and synonyms may stand in a text."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Taxonomy
from hmltc.features.analysis import Analyser, StemmedTexts

_QUALIFIER = r"\s*[(<\[（][^()<>\[\]（）]*[)>\]）]"


def bare_names(taxonomy: Taxonomy) -> pa.Array:
    """All names, and then all synonyms, without their bracketed qualifiers."""
    texts = _all_names(taxonomy)
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _QUALIFIER, ""))
    return pc.if_else(pc.equal(bare, ""), texts, bare)


def _all_names(taxonomy: Taxonomy) -> pa.Array:
    synonyms = taxonomy.other_names_array.flatten()
    return pa.concat_arrays([taxonomy.name_array.cast(pa.string()), synonyms.cast(pa.string())])


@dataclass(frozen=True)
class TopicNames:
    """The forms of all names, topic by topic. A name with a comma is also turned round: "Pain, Chronic"."""

    whole: StemmedTexts  # each topic's own name, with its qualifier
    forms: StemmedTexts
    texts: pa.Array  # for each form, the name or synonym that it comes from
    topic: np.ndarray
    is_synonym: np.ndarray

    @classmethod
    def of(cls, taxonomy: Taxonomy, analyser: Analyser) -> Self:
        bare = bare_names(taxonomy)
        inverted = np.flatnonzero(pc.match_substring(bare, ", "))
        turned = [" ".join(reversed(name.split(", "))) for name in bare.take(inverted).to_pylist()]
        forms = pa.concat_arrays([bare, pa.array(turned, pa.string())])
        name = np.append(np.arange(len(bare)), inverted)

        topics = np.arange(len(taxonomy), dtype=np.int32)
        synonym_counts = pc.list_value_length(taxonomy.other_names_array).to_numpy()
        topic = np.append(topics, np.repeat(topics, synonym_counts))[name]
        order = np.lexsort((name, topic))
        return cls(
            whole=analyser.words(taxonomy.name_array),
            forms=analyser.words(forms.take(order)),
            texts=_all_names(taxonomy).take(name[order]),
            topic=topic[order],
            is_synonym=name[order] >= len(taxonomy),
        )
