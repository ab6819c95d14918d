"""The identifiers of authority files, which MARC's $0, URIs and tables each spell in their own way."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hmltc.data.taxonomy.names import is_uri


class _AuthorityFile(NamedTuple):
    code: str  # in the Library of Congress's list of subject sources
    number: str  # a pattern for the part that tells one subject from another
    prefixes: tuple[str, ...]  # URIs are under http only, since the lookup takes https for the same


_AUTHORITY_FILES = (
    _AuthorityFile("gnd", r"[\dX-]+", ("(DE-588)", "gnd:", "http://d-nb.info/gnd/")),
    _AuthorityFile("lcsh", r"sh\d+", ("(DLC)", "lcsh:", "http://id.loc.gov/authorities/subjects/")),
    _AuthorityFile("mesh", r"[A-Z]\d+", ("(DNLM)", "mesh:", "MESH:", "http://id.nlm.nih.gov/mesh/")),
)


class _Identifier(NamedTuple):
    spellings: list[str]
    local_part: str
    authority_file: str | None = None


_FAST = re.compile(r"(?:\(OCoLC\)fst|fst|http://id\.worldcat\.org/fast/)0*(\d+)")
_OBO_PURL = re.compile(r"http://purl\.obolibrary\.org/obo/(\w+)_(\w+)")
_AGENCY = re.compile(r"\A\([\w:-]{2,20}\)")
_IN_BRACKETS = re.compile(r"<([^<>]+)>\Z")
_CODE = re.compile(r"[\w:/.-]*\d[\w:/.-]*|[a-z]{1,3} \d+", re.ASCII)


def split_identifiers(label: str) -> tuple[str, list[str]]:
    """The name and ids of `Name <id> <id>`, as the MARC and MODS readers write a subject.

    Words in angle brackets are part of the name, as in GND's `Python <Programmiersprache>`.
    """
    identifiers: list[str] = []
    while last := _IN_BRACKETS.match(label, max(label.rfind("<"), 0)):
        identifier = last[1].strip()
        if not (is_uri(identifier) or _AGENCY.match(identifier) or _CODE.fullmatch(identifier)):
            break
        identifiers.append(identifier)
        label = label[: last.start()].rstrip()
    return label, identifiers[::-1]


def spellings(identifier: str) -> list[str]:
    """The ways to write an identifier that still tell its scheme."""
    return _parse(identifier).spellings


def local_part(identifier: str) -> str:
    """An identifier without its scheme or agency, such as `4047704-6`. Another scheme may have it too."""
    return _parse(identifier).local_part


def authority_file(identifier: str) -> str | None:
    """`gnd`, `lcsh`, `mesh` or `fast`, if the identifier shows that it is from one of them."""
    return _parse(identifier).authority_file


def dewey_ancestors(code: str) -> Iterator[str]:
    """512.72 lies under 512.7, 512, 510 and 500."""
    for length in range(len(code) - 1, 3, -1):
        yield code[:length].removesuffix(".")
    if code[2] != "0":
        yield f"{code[:2]}0"
    if code[1] != "0":
        yield f"{code[0]}00"


def _parse(identifier: str) -> _Identifier:
    compact = "".join(identifier.split()).replace("https://", "http://")
    if fast := _FAST.fullmatch(compact):
        padded = f"fst{fast[1]:0>8}"
        known = [f"(OCoLC){padded}", padded, f"http://id.worldcat.org/fast/{fast[1]}"]
        return _Identifier(known, fast[1], "fast")
    if term := _OBO_PURL.fullmatch(compact):
        return _Identifier([compact], f"{term[1]}:{term[2]}")
    for scheme in _AUTHORITY_FILES:
        for prefix in scheme.prefixes:
            number = compact.removeprefix(prefix)
            if compact.startswith(prefix) and re.fullmatch(scheme.number, number):
                return _Identifier([other + number for other in scheme.prefixes], number, scheme.code)
    return _Identifier([compact], _AGENCY.sub("", compact))
