"""Text with a tag at the start of each field: RIS, MEDLINE, Web of Science and EndNote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hmltc.core.errors import InputError
from hmltc.data.files.source import MAX_RECORD_BYTES, TOO_LARGE
from hmltc.data.files.text import ends_with_line_end, text_lines
from hmltc.data.paper_fields import LIST_FIELDS
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.entries import Entry, EntryReader, split_list

_CUT = "the file may be cut short"


@dataclass(frozen=True)
class _Syntax:
    name: str
    first: str  # the tag that opens a record
    opens: re.Pattern[str]
    closes: re.Pattern[str] | None
    fields: tuple[re.Pattern[str], ...]  # a record keeps to the first spelling that fits its first line
    id_tag: str  # the first choice for the id

    def recognises(self, head: str) -> bool:
        """Exports may start with a few lines about themselves."""
        lines = [line for line in re.split("[\r\n]+", head, maxsplit=60)[:60] if line.strip()]
        start = next((n for n, line in enumerate(lines) if self.opens.match(line)), None)
        if start is None or any('"' in line and line.count(",") > 2 for line in lines[:start]):
            return False  # A table may hold such a record in a cell.
        return start == 0 or any(tag.match(line) for line in lines[start + 1 :][:3] for tag in self.fields)


_RIS = _Syntax(
    "RIS",
    "TY",
    re.compile(r"(?i)\s*TY\s{1,2}[-–]"),
    re.compile(r"(?i)\s*ER(?:\s{1,2}[-–])?\s*$"),
    (
        re.compile(r"(?i)\s*([A-Z][A-Z0-9])\s\s[-–](.*)"),
        re.compile(r"\s*([A-Z][A-Z0-9])\s{1,2}[-–](?:\s|$)(.*)"),
    ),
    "ID",
)
_MEDLINE = _Syntax(
    "MEDLINE",
    "PMID",
    re.compile("PMID[-–]"),
    None,
    (re.compile(r"(?=[A-Z0-9\s]{4}[-–])([A-Z][A-Z0-9]+)\s*[-–](.*)"),),
    "PMID",
)
_WOS = _Syntax(
    "Web of Science",
    "PT",
    re.compile(r"PT[ \xa0][A-Z]\w*\s*$"),
    re.compile(r"ER\s*$"),
    (re.compile(r"([A-Z][A-Z0-9])(?:\s|$)(.*)"),),
    "UT",
)
_ENDNOTE = _Syntax(
    "EndNote", "%0", re.compile(r"%0\s[A-Za-z]"), None, (re.compile(r"(%\S)(?:\s|$)(.*)"),), "%M"
)


@dataclass
class _Block:
    """The lines of one record, or those between two records."""

    line: int
    opened: bool
    closed: bool = False
    last: bool = False
    size: int = 0
    lines: list[str] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.size += len(text.encode()) + 1
        if self.size <= MAX_RECORD_BYTES:
            self.lines.append(text)

    def reject(self, problem: str, id: str | None = None, local_id: bool = False) -> Record:
        return rejected(self.line, problem, "\n".join(self.lines[:20]), id, local_id)


def _blocks(source: Source, syntax: _Syntax) -> Iterator[_Block]:
    block = None
    found = False
    for number, text in enumerate(text_lines(source.file, source.options.encoding), 1):
        if not text.strip():
            continue
        opens = bool(syntax.opens.match(text))
        if block and (opens or block.closed):
            yield block
            block = None
        block = block or _Block(number, opens)
        found = found or opens
        block.add(text)
        block.closed = bool(syntax.closes and syntax.closes.match(text))
    if block is None or not found:
        raise InputError(f"{source.file} has no {syntax.name} record: no line starts with {syntax.first}.")
    block.last = True
    yield block


def _tags(block: _Block, syntax: _Syntax) -> dict[str, list[list[str]]]:
    """Under each tag, the lines of each of its fields."""
    spelling = next((tag for tag in syntax.fields if tag.match(block.lines[0])), syntax.fields[0])
    tags: dict[str, list[list[str]]] = {}
    lines: list[str] = []
    for text in block.lines[: -1 if block.closed else None]:
        if tagged := spelling.match(text):
            lines = [tagged[2].strip()]
            tags.setdefault(tagged[1].upper(), []).append(lines)
        else:
            lines.append(text.strip())
    return tags


def _entry(block: _Block, syntax: _Syntax) -> Entry:
    tags = _tags(block, syntax)
    joint = "\n" if syntax in (_RIS, _ENDNOTE) else " "  # These two put a keyword on each line.

    def values(name: str) -> list[str]:
        found = tags.get(name.upper()) or tags.get(f"%{name.upper()}", [])
        if syntax is _WOS and name.upper() in ("AF", "AU"):  # an author on each line
            return [line for lines in found for line in lines]
        return [joint.join(lines) for lines in found]

    return Entry(block.line, values, tags.keys)


def _damaged(source: Source, block: _Block, syntax: _Syntax, problem: str) -> Record:
    """A reject with its id, where that is on a whole line and nothing shows a second record in the block."""
    tags = _tags(block, syntax)
    tag = source.options.fields.get("id", syntax.id_tag).upper()
    ids = tags.get(tag, [])
    is_one_record = all(len(tags.get(title, ())) <= 1 for title in ("TI", "T1", "%T"))
    if len(ids) != 1 or len(ids[0]) != 1 or not is_one_record:
        return block.reject(problem)
    [[id_]] = ids
    if not block.closed and block.lines[-1].rstrip().endswith(id_):  # The cut may lie within it.
        return block.reject(problem)
    return block.reject(problem, id_, local_id=syntax is _RIS and tag == "ID")


def _read(source: Source, block: _Block, syntax: _Syntax) -> Iterator[Entry | Record]:
    if block.size > MAX_RECORD_BYTES:
        yield block.reject(TOO_LARGE)
    elif not block.opened:
        if _is_headless(block, syntax):
            yield _damaged(source, block, syntax, f"the record has no {syntax.first} line")
    elif syntax.closes and not block.closed and block.last:
        yield _cut(block, "the record has no ER line")
    elif syntax.closes and not block.closed:
        yield _damaged(source, block, syntax, "the record has no ER line")
    else:
        yield _entry(block, syntax)


def _cut(block: _Block, sign: str) -> Record:
    """It has no id, since it stands for all the records that were lost after it too."""
    return block.reject(f"{sign}: {_CUT}")


def _is_headless(block: _Block, syntax: _Syntax) -> bool:
    """Other lines between records are the exporter's own: counters, links, a header."""
    if block.closed:
        return len(block.lines) > 1
    if block.last and f"{syntax.first}  ".startswith(block.lines[-1]):
        return True
    return not syntax.closes and bool(_tags(block, syntax))


def _ris(source: Source) -> Iterator[Entry | Record]:
    for block in _blocks(source, _RIS):
        yield from _read(source, block, _RIS)


def _wos(source: Source) -> Iterator[Entry | Record]:
    awaits_end = False
    for block in _blocks(source, _WOS):
        yield from _read(source, block, _WOS)
        for text in () if block.opened else block.lines:
            awaits_end = "FN " in text[:6] or (awaits_end and text.strip() != "EF")
        if block.last and awaits_end and block.closed:
            yield rejected(block.line + len(block.lines), f"no EF line follows the last record: {_CUT}", "")


def _medline(source: Source) -> Iterator[Entry | Record]:
    """No tag closes a record, but PubMed, which writes STAT, gives every article a source (SO) at its end."""
    for block in _blocks(source, _MEDLINE):
        tags = _tags(block, _MEDLINE) if block.opened else {}
        if len(tags.get("TI", ())) > 1:
            yield block.reject("two records run together: the second has no PMID line")
        elif block.last and not tags.keys() & {"SO", "BTI"} and ("STAT" in tags or "TI" not in tags):
            yield _cut(block, "the record has no SO line")
        else:
            yield from _read(source, block, _MEDLINE)


def _endnote(source: Source) -> Iterator[Entry | Record]:
    """No tag closes a record, so the one sign of a cut is text that stops in the middle of a line."""
    for block in _blocks(source, _ENDNOTE):
        last_line = block.lines[-1]
        stops = block.last and last_line.startswith(("%0", "%T", "%X")) and last_line[-1] not in ".?!"
        if len(_tags(block, _ENDNOTE).get("%T", ())) > 1:
            yield block.reject("two records run together: the second has no %0 line")
        elif stops and not ends_with_line_end(source.file, source.options.encoding):
            yield _cut(block, "the last line has no end")
        else:
            yield from _read(source, block, _ENDNOTE)


def _shape(field: str, name: str, values: list[str]) -> list[str]:
    if field == "id" and name == "L3":  # RIS has it for links to related records, and EBSCO for the DOI.
        return [value for value in values if value.startswith("10.")]
    if field in LIST_FIELDS:
        return split_list(split_list(values, "\n"))
    return list(dict.fromkeys(values))


def _shape_medline(field: str, name: str, values: list[str]) -> list[str]:
    """In "Stroke/*surgery" the heading is followed by qualifiers, and a star marks a major topic."""
    if name.upper() == "MH":
        return list(dict.fromkeys(value.partition("/")[0].lstrip("*") for value in values))
    return values


RIS = EntryReader(
    _ris,
    {
        "id": ("ID", "AN", "DO", "L3"),
        "title": ("TI", "T1", "CT", "BT"),
        "abstract": ("AB", "N2"),
        "keywords": ("KW",),
        "authors": ("AU", "A1"),
        "venue": ("JF", "T2", "JO", "JA", "J2", "T3"),
        "publisher": ("PB",),
        "year": ("PY", "Y1", "DA"),
    },
    _shape,
    local_ids=("ID",),
    dois=("DO", "L3"),
    others={"id": ("UR", "U2", "C2"), "title": ("TT", "ST")},
).format(_RIS.recognises)
MEDLINE = EntryReader(
    _medline,
    {
        "id": ("PMID",),
        "title": ("TI", "TT", "BTI"),
        "abstract": ("AB", "OAB"),
        "keywords": ("OT",),
        "labels": ("MH",),
        "authors": ("FAU", "AU", "CN"),
        "venue": ("JT", "TA", "CTI"),
        "publisher": ("PB",),
        "year": ("DP",),
    },
    _shape_medline,
    dois=("LID", "AID"),
).format(_MEDLINE.recognises)
WEB_OF_SCIENCE = EntryReader(
    _wos,
    {
        "id": ("UT", "DI"),
        "title": ("TI",),
        "abstract": ("AB",),
        "keywords": ("DE",),
        "labels": ("WC",),
        "authors": ("AF", "AU"),
        "venue": ("SO", "SE"),
        "publisher": ("PU",),
        "year": ("PY", "EA"),
    },
    _shape,
    dois=("DI",),
    others={"labels": ("SC", "ID")},
).format(_WOS.recognises)
ENDNOTE = EntryReader(
    _endnote,
    {
        "id": ("%M", "%R"),
        "title": ("%T",),
        "abstract": ("%X",),
        "keywords": ("%K",),
        "authors": ("%A",),
        "venue": ("%J", "%B", "%S"),
        "publisher": ("%I",),
        "year": ("%D", "%8"),
    },
    _shape,
    dois=("%R",),
    others={"id": ("%F", "%U"), "title": ("%Q",)},
).format(_ENDNOTE.recognises)
