"""Papers' class numbers beside a taxonomy. Those of the taxonomy's own scheme are labels, and never evidence."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.identifiers import local_part

_LEAST_AGREEMENT = (
    0.5  # Unrelated schemes agree by chance for a paper in five at most, and one scheme for nearly all.
)


def scheme_and_number(entry: str) -> tuple[str, str]:
    """The scheme is empty if the entry names none."""
    scheme, colon, number = entry.partition(":")
    return (scheme, number) if colon else ("", entry)


def numbers_in_scheme(classes: pa.ListArray, scheme: str) -> pa.ListArray:
    """Each paper's numbers in this scheme, without its name."""
    own = _filtered(classes, lambda entries: pc.starts_with(entries, f"{scheme}:"))
    return pa.ListArray.from_arrays(own.offsets, pc.utf8_slice_codeunits(own.values, len(scheme) + 1))


def without_schemes(papers: Papers, schemes: Collection[str]) -> Papers:
    """The papers without the class numbers of these schemes, which Dublin Core also has among the keywords."""
    if not schemes:
        return papers
    names = "|".join(re.escape(scheme) for scheme in schemes if scheme) or "$^"
    named = f"(?i)^(?:(?:{names}):|info:eu-repo/classification/(?:{names})/)"
    unnamed = "|^[^:]*$" if "" in schemes else ""

    def without(lists: pa.ListArray, pattern: str) -> pa.ListArray:
        return _filtered(lists, lambda entries: pc.invert(pc.match_substring_regex(entries, pattern)))

    classes = without(papers.column("classes"), named + unnamed)
    return papers.replace(classes=classes, keywords=without(papers.keywords, named))


def predicted_schemes(
    classes: Iterable[Sequence[str]], topics: Iterable[Sequence[str]], taxonomy: Taxonomy
) -> list[str]:
    """The schemes whose numbers spell out the labels, from a sample of papers' classes and topics' ids.

    A scheme's name does not tell: `ddc`, `sdnb` and a local column may all hold Dewey's numbers, and the taxonomy
    need not say what it is. So a scheme counts if, for most papers, a number starts with the code of a topic.
    """

    @cache
    def codes_of(id_: str) -> set[str]:
        topic = taxonomy[id_]
        spellings = [topic.id, *topic.other_ids]
        if re.match(r"\S*\d", topic.name):  # as in "510 Mathematics"
            spellings.append(topic.name.split()[0])
        last_parts = (re.split(r"[/#:]", local_part(spelling).rstrip("/"))[-1] for spelling in spellings)
        return {_without_padding(_compact(code)) for code in last_parts} | {_compact(topic.name)}

    papers = Counter[str]()
    agreeing = Counter[str]()
    for own_classes, own_topics in zip(classes, topics, strict=True):
        codes = tuple(code for id_ in own_topics for code in codes_of(id_) if code)
        numbers = [scheme_and_number(entry) for entry in own_classes]
        papers.update({scheme for scheme, _ in numbers})
        agreeing.update({scheme for scheme, number in numbers if _compact(number).startswith(codes)})
    return sorted(scheme for scheme in agreeing if agreeing[scheme] >= _LEAST_AGREEMENT * papers[scheme])


def _compact(code: str) -> str:
    return re.sub(r"[\W_]", "", code).lower()


def _without_padding(code: str) -> str:
    """Dewey's 510 stands for all of 51, and MSC's 05Cxx for all of 05C."""
    return re.sub(r"(?<=\d)0+$|(?<=..)xx$", "", code)


def _filtered(lists: pa.ListArray, is_kept: Callable[[pa.StringArray], pa.BooleanArray]) -> pa.ListArray:
    entries = lists.flatten()
    kept = is_kept(entries).fill_null(False).to_numpy(zero_copy_only=False)
    sizes = np.bincount(pc.list_parent_indices(lists).to_numpy()[kept], minlength=len(lists))
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()).astype(np.int32), entries.filter(kept))
