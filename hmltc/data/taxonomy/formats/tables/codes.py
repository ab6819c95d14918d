"""Codes that imply their tree: MSC, Dewey, MeSH's tree numbers, dotted codes, and those that grow by digits."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.taxonomy.columns import MAX_LEVELS
from hmltc.data.taxonomy.identifiers import dewey_ancestors

_MSC = re.compile(r"\d\d(?:-XX|-\d\d|[A-Z]xx|[A-Z]\d\d)", re.IGNORECASE)
_DEWEY = re.compile(r"([0-9]{1,3})(?:[.,]0|[.,]([0-9]{0,20}[1-9]))?")
_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,20})?(?:E\+\d{1,3})?", re.IGNORECASE)
_ZERO_PARTS = re.compile(r"(?:\.0+){1,32}\Z")
_ZERO_PAIRS = re.compile(r"\A((?:\d\d)+?)(?:00)*\Z")
_SERIAL_DENSITY = 0.6

_Ancestors = Callable[[str], Iterator[str]]  # from a key to those above it, nearest first


def implied_parents(codes: Collection[str], is_dewey: bool = False) -> dict[str, tuple[str, ...]]:
    """Each code's parent. Where the file lacks that, its nearest ancestor in the file comes too.

    `is_dewey` says that the codes are known to be Dewey's, even if they could pass for serial numbers.
    """
    by_key, ancestors = _scheme(codes, is_dewey)
    parents = {}
    for key, code in by_key.items():
        above = list(ancestors(key))
        nearest = [by_key[ancestor] for ancestor in above if ancestor in by_key][:1]
        # A library's Dewey list skips the classes that it does not use, and MeSH's tree file has no letters.
        is_expected = ancestors is not dewey_ancestors and above and (nearest or len(above[0]) > 1)
        missing = above[:1] if is_expected and above[0] not in by_key else []
        parents[code] = (*missing, *nearest)
    is_tree = any(parent in parents for above in parents.values() for parent in above)
    return {code: parents.get(code, ()) if is_tree else () for code in codes}


def dewey_number(code: str) -> str:
    """As Dewey writes it, whatever a spreadsheet made of it."""
    return next(iter(_dewey_classes({code: code})), code)


def _scheme(codes: Collection[str], is_dewey: bool) -> tuple[dict[str, str], _Ancestors]:
    """The codes by a normal form of each, and the rule that gives that form's ancestors."""
    if is_msc(codes):
        return {code.upper(): code for code in codes}, _msc_ancestors
    by_key = {code.removesuffix("."): code for code in codes}
    if not is_dewey and _grow_by_digits(by_key):
        return by_key, _grown_ancestors
    if (classes := _dewey_classes(by_key)) and (is_dewey or _look_like_dewey(classes)):
        return classes, dewey_ancestors
    if unpadded := _without_zero_pairs(by_key):
        return unpadded, _grown_ancestors
    return _without_zero_parts(by_key), _dotted_ancestors


def are_serial(numbers: Collection[int], count: int | None = None) -> bool:
    """Whether numbers fill most of their range. Give `count` if they are a sample of that many."""
    return (count or len(numbers)) > _SERIAL_DENSITY * (max(numbers) - min(numbers) + 1)


def _dewey_classes(by_key: dict[str, str]) -> dict[str, str]:
    """Nothing unless each code is a Dewey number. Spreadsheets save 004.6 as 4.6 or 4,6, and 500 as 500.0."""
    classes = {}
    for key, code in by_key.items():
        if not (number := _DEWEY.fullmatch(key)):
            return {}
        section, decimals = number.groups()
        classes[f"{section:0>3}.{decimals}" if decimals else f"{section:0>3}"] = code
    return classes if len(classes) == len(by_key) else {}


def _look_like_dewey(classes: dict[str, str]) -> bool:
    written_in_full = sum(code.startswith(key[:3]) for key, code in classes.items())
    sections = [key for key in classes if "." not in key]
    have_places = all(
        key.endswith("0") or any(above in classes for above in dewey_ancestors(key)) for key in sections
    )
    if 2 * written_in_full <= len(classes) or not have_places:
        return False
    has_decimals = len(sections) < len(classes)
    is_whole_scheme = classes.get("000") == "000" and "990" in classes
    return has_decimals or is_whole_scheme or not are_serial([int(key) for key in sections])


def _without_zero_pairs(by_key: dict[str, str]) -> dict[str, str]:
    """020000, 020500 and 020502 as 02, 0205 and 020502. Nothing unless they then make a whole tree."""
    if len(set(map(len, by_key))) != 1 or not all(re.fullmatch(r"(?:[0-9]{2}){2,6}", key) for key in by_key):
        return {}
    unpadded = {_ZERO_PAIRS.sub(r"\1", key): code for key, code in by_key.items()}
    is_tree = len(unpadded) == len(by_key) and _grow_by_digits(unpadded)
    return unpadded if is_tree and not are_serial([int(key) for key in by_key]) else {}


def _without_zero_parts(by_key: dict[str, str]) -> dict[str, str]:
    """1.03.00 as 1.03, unless that is a code too, as A is beside A.0 in ACM's scheme of 1998."""
    unpadded: dict[str, str] = {}
    for key, code in by_key.items():
        unpadded[_ZERO_PARTS.sub("", key) if key.endswith("0") else key] = code
    return unpadded if len(unpadded) == len(by_key) else by_key


def is_msc(codes: Collection[str]) -> bool:
    fitting = [code for code in codes if _MSC.fullmatch(code)]
    return 2 * len(fitting) > len(codes) and any(code.upper().endswith("XX") for code in fitting)


def _msc_ancestors(code: str) -> Iterator[str]:
    if code[2:3] != "-" and not code.endswith("XX"):
        yield f"{code[:3]}XX"
    if code[2:] != "-XX":
        yield f"{code[:2]}-XX"


def _dotted_ancestors(code: str) -> Iterator[str]:
    for _ in range(MAX_LEVELS + 1):
        if "." not in code or "/" in code:
            break
        yield (code := code.rpartition(".")[0])
    if re.fullmatch(r"[A-Z]\d+", code):  # MeSH's A01 lies under A.
        yield code[0]


def _grow_by_digits(codes: Collection[str]) -> bool:
    """As 46, 4602, 460201 or C, C1, C12 do. Mere serial numbers, such as 1 to 120, must not pass."""
    if all(re.fullmatch(r"(?:\d\d)+", code) and (len(code) == 2 or code[:-2] in codes) for code in codes):
        return True
    if not all(
        re.fullmatch(r"[A-Z]\d{0,4}", code) and (len(code) == 1 or code[:-1] in codes) for code in codes
    ):
        return False
    return not all(code[1:] in ("", "1") or f"{code[0]}{int(code[1:]) - 1}" in codes for code in codes)


def _grown_ancestors(code: str) -> Iterator[str]:
    if parent := code[: -2 if code.isdigit() else -1]:
        yield parent


def restore_msc_codes(file: Location, lines: Sequence[int], codes: Sequence[str]) -> list[str]:
    """Spreadsheets take MSC's 11E04 for a number, and save 110000. The heading 11Exx tells what it was."""
    if not is_msc(codes):
        return list(codes)
    sections = [code[:2] for code in codes if code[2:].lower() == "exx"]
    current: list[str] = []
    mended = []
    for line, code in zip(lines, codes, strict=True):
        if _MSC.fullmatch(code):
            current = [code[:2]] if code[2].upper() == "E" else []
            mended.append(code)
        elif len(found := _written_as(code, current) or _written_as(code, sections)) == 1:
            mended.append(found[0])
        else:
            raise InputError(
                f"{file}, line {line}: {code!r} is not an MSC code, as the others are. If a spreadsheet made "
                "a number or a date of it, import the column as text."
            )
    return mended


def _written_as(number: str, sections: Sequence[str]) -> list[str]:
    if not _NUMBER.fullmatch(number):
        return []
    value = Decimal(number.replace(",", "."))
    return [code for s in sections for power in range(100) if Decimal(code := f"{s}E{power:02}") == value]
