"""Ids for papers whose id is only a local key, such as a citation key, which another paper may have too.

A key that one paper has is its id. Where several have it, each newcomer gets the key with a suffix that is
made from its DOI or title. An index remembers who has which id, so no id changes when papers come and go.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from hashlib import sha256
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

KEYS = pa.schema([(name, pa.string()) for name in ("key", "id", "doi", "title")])
"""The table `keys` of an index. It keeps papers that have left, so that they get their ids back."""

SUFFIX_PATTERN = r"~[0-9a-f]{8}$"
_MOST_COMPARED = 200  # Among more papers under one key, titles must be equal, or the cost would be quadratic.
_NUMBER = re.compile(r"\d+|[ivx]+|part")


def bare_keys(ids: pa.StringArray) -> pa.StringArray:
    """Without what sets an id apart from others of its key: a suffix, or MARC's agency in brackets."""
    if pc.match_substring(ids, "~").true_count:
        ids = pc.replace_substring_regex(ids, f"({SUFFIX_PATTERN.removesuffix('$')})+$", "")
    if pc.starts_with(ids, "(").true_count:
        ids = pc.replace_substring_regex(ids, r"^(\([^)]*\))+", "")
    return ids


@dataclass(frozen=True)
class Identity:
    """What tells apart two papers with one key. Either part may be empty."""

    doi: str
    title: str  # its words, in lower case and without accents

    @classmethod
    def of(cls, doi: str | None, title: str | None) -> "Identity":
        text = (title or "").casefold()
        if not text.isascii():
            text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        return cls(doi or "", " ".join(re.findall(r"[^\W_]+", text)))

    def has_other_doi(self, other: "Identity") -> bool:
        return bool(self.doi and other.doi) and self.doi != other.doi

    def completed(self, earlier: "Identity") -> "Identity":
        return Identity(self.doi or earlier.doi, self.title or earlier.title)


def are_alike(first: str, second: str) -> bool:
    """Whether two titles are not plainly different: but for spacing, one typo or an added subtitle."""
    if not first or not second or first.replace(" ", "") == second.replace(" ", ""):
        return True
    shorter, longer = sorted((first.split(), second.split()), key=len)
    differing = [(a, b) for a, b in zip(shorter, longer, strict=False) if a != b]
    if len(shorter) == len(longer):
        return len(differing) == 1 and _is_typo(*differing[0])
    is_sequel = any(_NUMBER.fullmatch(word) for word in longer[len(shorter) :])
    return not differing and len(shorter) >= 3 and not is_sequel


def _is_typo(first: str, second: str) -> bool:
    if min(len(first), len(second)) < 5 or abs(len(first) - len(second)) > 1:
        return False
    return (first + second).isalpha() and SequenceMatcher(None, first, second).ratio() >= 0.8


class _IdentityLookup:
    """Distinct papers by name, and the ways to look one up, from the surest to the least sure."""

    def __init__(self, papers: Mapping[str, Identity]) -> None:
        self.identities: dict[str, Identity] = {}
        self._by_doi: dict[str, list[str]] = {}
        self._by_title: dict[str, list[str]] = {}
        for name in sorted(papers):
            self.add(name, papers[name])

    def add(self, name: str, identity: Identity) -> None:
        self.identities[name] = identity
        self._by_doi.setdefault(identity.doi, []).append(name)
        self._by_title.setdefault(identity.title, []).append(name)

    @property
    def searches(self) -> list[Callable[[Identity], Iterable[str]]]:
        return [self._with_same_doi, self._with_same_title, self._with_like_title]

    def _with_same_doi(self, wanted: Identity) -> Iterable[str]:
        return self._by_doi.get(wanted.doi, []) if wanted.doi else []

    def _with_same_title(self, wanted: Identity) -> Iterable[str]:
        names = self._by_title.get(wanted.title, [])
        return (name for name in names if not wanted.has_other_doi(self.identities[name]))

    def _with_like_title(self, wanted: Identity) -> Iterable[str]:
        if len(self.identities) > _MOST_COMPARED:
            return []
        return (
            name
            for name, identity in self.identities.items()
            if not wanted.has_other_doi(identity) and are_alike(wanted.title, identity.title)
        )


@dataclass(frozen=True)
class Assignment:
    ids: dict[Identity, str]  # for each of tonight's records
    known: dict[str, Identity]  # what to remember, by id


def assign_ids(
    key: str, records: Collection[Identity], known: Mapping[str, Identity], *, is_complete: bool
) -> Assignment:
    """The ids of tonight's records with one key, whatever their order.

    `known` are the papers that have had this key, by id. `is_complete` says that no paper with this key can be
    missing from `records`, as it can from a delta or behind a rejected record.
    """
    paper_of = _grouped(records)
    papers = sorted(set(paper_of.values()), key=_fullest_first)
    ids = _recognised(papers, known)
    if len(papers) == 1 and not ids and _takes_the_key(key, papers[0], known, is_complete):
        return Assignment(dict.fromkeys(records, key), {key: papers[0]})
    remembered = dict(known)
    for paper in papers:
        if paper in ids:
            remembered[ids[paper]] = paper.completed(known[ids[paper]])
        else:
            ids[paper] = _new_id(key, paper, remembered)
            remembered[ids[paper]] = paper
    return Assignment({record: ids[paper] for record, paper in paper_of.items()}, remembered)


def assign_to_records(
    key: str, records: Sequence[Mapping[str, Any]], known: Mapping[str, Identity], *, is_complete: bool
) -> tuple[dict[str, Identity], dict[int, str]]:
    """What to remember of a key, and by position the ids of the records that do not get the key itself.

    A record has a `position`, a `doi` and a `title`. It may be `rejected`. One that `holds_key` has the text of
    the key's row in an index.
    """
    usable = [record for record in records if not record["rejected"]]
    identities = [Identity.of(record["doi"], record["title"]) for record in usable]
    holders = [identity for record, identity in zip(usable, identities, strict=True) if record["holds_key"]]
    if holders and not known:
        # An index of format version 1 has no table of keys, but its row's text shows whose the key is.
        known = {key: min(holders, key=repr)}
    assignment = assign_ids(key, identities, known, is_complete=is_complete and len(usable) == len(records))
    ids = zip((record["position"] for record in usable), map(assignment.ids.get, identities), strict=True)
    return assignment.known, {position: id_ for position, id_ in ids if id_ and id_ != key}


def _fullest_first(identity: Identity) -> tuple[bool, int, str, str]:
    return not identity.doi, -len(identity.title), identity.doi, identity.title


def _grouped(records: Collection[Identity]) -> dict[Identity, Identity]:
    """For each record, the fullest record of the same paper."""
    papers = _IdentityLookup({})
    paper_of = {}
    for record in sorted(set(records), key=_fullest_first):
        name = next((name for search in papers.searches for name in search(record)), None)
        if name is None:
            name = str(len(papers.identities))
            papers.add(name, record)
        paper_of[record] = papers.identities[name]
    return paper_of


def _recognised(papers: list[Identity], known: Mapping[str, Identity]) -> dict[Identity, str]:
    """The ids of those that are known. All sure matches are made before any that is less sure."""
    ids: dict[Identity, str] = {}
    taken: set[str] = set()
    for search in _IdentityLookup(known).searches:
        for paper in papers:
            if paper not in ids and (id_ := next((n for n in search(paper) if n not in taken), None)):
                ids[paper] = id_
                taken.add(id_)
    return ids


def _takes_the_key(key: str, paper: Identity, known: Mapping[str, Identity], is_complete: bool) -> bool:
    """A lone paper gets a new key. It also gets a key that was never shared, as an edit of its last owner."""
    if not known:
        return True
    if not is_complete or known.keys() != {key}:
        return False
    return not paper.has_other_doi(known[key]) or are_alike(paper.title, known[key].title)


def _new_id(key: str, paper: Identity, taken: Collection[str]) -> str:
    if paper.doi.startswith("(") and paper.doi not in taken:  # MARC's (OCoLC)123, which people can read
        return paper.doi
    digest = sha256((paper.doi or paper.title).encode())
    while (id_ := f"{key}~{digest.hexdigest()[:8]}") in taken:
        digest.update(b"+")
    return id_
