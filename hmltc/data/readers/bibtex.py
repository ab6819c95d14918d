"""BibTeX and BibLaTeX, an entry at a time.

bibtexparser finds an entry's fields. It takes a whole text and does not join values with #, so cutting the
file into entries and expanding macros are done here.
"""

import logging
import re
from collections.abc import Iterator

from bibtexparser import model
from bibtexparser.splitter import Splitter

from hmltc.core.errors import InputError
from hmltc.data.files.source import MAX_RECORD_BYTES, TOO_LARGE
from hmltc.data.files.text import text_lines
from hmltc.data.metadata import split_names
from hmltc.data.paper_fields import LIST_FIELDS
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.entries import Entry, EntryReader, split_list
from hmltc.data.text.latex import plain_latex

logging.getLogger("bibtexparser.splitter").setLevel(logging.ERROR)  # A broken entry is reported as a reject.

_OPENING = r"@[ \t]*+([A-Za-z]++)\s*+([{(])"
_STARTS_LINE = re.compile(rf"\s*+{_OPENING}")
_KEY = re.compile(rf"(?<!\w){_OPENING}(?:([^,=\n]{{0,500}}+)\s*+,)?")
# What is left of an entry that lost its opening, which would otherwise pass for a comment.
_STRAY = re.compile(r"(?im)^[ \t]*+(?:title[ \t]*+=|@\w*+\s*+\Z|@\w++[ \t]++[^\s,]++,$)")
_MORE_FIELDS = re.compile(r",\s*+[\w-]++\s*+=")
_MAX_KEY_LENGTH = 500
_FIELD_NAME = re.compile(r'[^=,{}"#@%\n\x00-\x08\x0e-\x1f]+')
_VALUE_MARK = re.compile(r'\\.|[{}"#]')
_SIMPLE_VALUE = re.compile(r'\{[^{}]*\}|"[^{}"]*"')
_UNCLOSED = "the entry is never closed: a brace or quote is missing, or it is cut short"

# What exporters and people write, and bibtexparser refuses. Each is tried only on an entry that fails without it.
_REPAIRS = (
    (
        r"(?<=,\n)(?:[ \t]*%.*\n)+",
        "",
    ),  # comments between fields, which spares a text's line that starts with %
    (r'(?m)(^|(?<=[,}"]))[ \t]*%.*', ""),  # any other comments
    (r'(?<=[}"\d])(\s++[\w-]++[ \t]*+=)', r",\1"),  # no comma between two fields
    (r",(\s*+,)++", ","),
    (r"\\(?=\}\s*+[,}])", "\\\\ "),  # a Windows path that ends in a backslash
    (r"(?m)(?<=\n)([ \t]*+)@", r"\1{}@"),  # another entry quoted at the start of a line
    (r"(?s)\A(\s*@\w+)\((.*)\)", r"\1{\2}"),  # parentheses round the entry, and also in its key
)


class _BadEntry(Exception):
    pass


def _blocks(source: Source) -> Iterator[tuple[int, str, int]]:
    """The line, text and size from each line that opens an entry to the next, so a lost brace costs one entry."""
    start = 1
    size = 0
    lines: list[str] = []
    has_entry = False
    for number, text in enumerate(text_lines(source.file, source.options.encoding), 1):
        if "@" in text:
            has_entry = True
            if _STARTS_LINE.match(text):
                yield start, "\n".join(lines), size
                start = number
                size = 0
                lines = []
        size += len(text.encode()) + 1
        if size <= MAX_RECORD_BYTES:
            lines.append(text)
    if not has_entry:
        raise InputError(f"{source.file} has no BibTeX entry.")
    yield start, "\n".join(lines), size


def _entries(source: Source) -> Iterator[Entry | Record]:
    """A reject carries its citation key, which is not its id if the user has chosen another."""
    is_keyed = source.options.fields.get("id", "citekey").lower() == "citekey"
    for entry in _read_blocks(source):
        yield entry if is_keyed or isinstance(entry, Entry) else entry | {"id": None}


def _read_blocks(source: Source) -> Iterator[Entry | Record]:
    macros: dict[str, str] = {}
    held: list[Entry | Record] = []  # a block that ends in an open entry
    held_line = 0
    held_text = ""
    for line, text, size in _blocks(source):
        if held:
            # The open entry may only have quoted another at the start of a line.
            joined = _read_block(held_line, f"{held_text}\n{text}", macros)
            is_mended = _all_read(joined)
            yield from joined if is_mended else held
            held = []
            if is_mended:
                continue
        found: list[Entry | Record] = [rejected(line, TOO_LARGE, text)]
        if size <= MAX_RECORD_BYTES:
            found = _read_block(line, text, macros)
        if found and isinstance(found[-1], dict) and found[-1]["problem"] == _UNCLOSED:
            held = found
            held_line = line
            held_text = text
        else:
            yield from found
    for record in held:  # If the file is cut short, the entry stands for all that were lost, so it has no id.
        yield record | {"id": None} if isinstance(record, dict) else record


def _all_read(entries: list[Entry | Record]) -> bool:
    return all(isinstance(entry, Entry) for entry in entries)


def _read_block(line: int, text: str, macros: dict[str, str]) -> list[Entry | Record]:
    found = list(_parse(line, text, macros))
    if _all_read(found):
        return found
    with_all = text
    for pattern, replacement in _REPAIRS:
        alone = re.sub(pattern, replacement, text)
        with_all = re.sub(pattern, replacement, with_all)
        for repaired in dict.fromkeys((alone, with_all)):
            if repaired != text and (again := list(_parse(line, repaired, macros))) and _all_read(again):
                return again
    return found


def _parse(line: int, text: str, macros: dict[str, str]) -> Iterator[Entry | Record]:
    text, key = _without_key(text)
    blocks = Splitter(text).split().blocks
    commented_out = -1  # a line with a % before its entry
    was_rejected = False  # If so, a comment that follows is the rest of that entry.
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        at = line + (block.start_line or 0)
        raw = block.raw or ""
        if isinstance(block, model.ImplicitComment):
            if (stray := _STRAY.search(raw)) and not was_rejected:
                stray_line = at + raw.count("\n", 0, stray.start())
                yield rejected(stray_line, "part of an entry, without its opening", raw[stray.start() :])
            if "%" in raw.rpartition("\n")[2]:
                commented_out = at + raw.count("\n")
            continue
        if at == commented_out:
            continue
        was_rejected = False
        try:
            if isinstance(block, model.Entry) and following and _MORE_FIELDS.match(following.raw or ""):
                raise _BadEntry("a brace too many ends the entry early")
            yield from _read_entry(at, block, key, macros)
        except _BadEntry as error:
            is_one_entry = text.count("@") == 1 and len(re.findall(r"(?i)\btitle\s*=", text)) <= 1
            yield rejected(at, str(error), raw, key if is_one_entry else None, local_id=True)
            was_rejected = True
        key = None


def _without_key(text: str) -> tuple[str, str | None]:
    """Exports have keys with quotes, braces and parentheses, or none, so bibtexparser is given a plain one."""
    opening = _KEY.match(text, len(text) - len(text.lstrip()))
    if not opening:
        return text, None
    kind, bracket, key = opening.groups()
    rest = "\n" * opening[0].count("\n") + text[opening.end() :]
    if kind.lower() in ("string", "comment", "preamble") and key is not None:
        return text, None
    if kind.lower() == "string" or (key is None and re.match(r"\s*+[\w-]++\s*+=", rest)):
        return f"@{'macros' if kind.lower() == 'string' else kind}{bracket}key,{rest}", ""
    return (text, None) if key is None else (f"@{kind}{bracket}key,{rest}", key.strip())


def _read_entry(line: int, block: model.Block, key: str | None, macros: dict[str, str]) -> Iterator[Entry]:
    if isinstance(block, model.DuplicateFieldKeyBlock | model.DuplicateBlockKeyBlock):
        block = block.ignore_error_block or block
    if isinstance(block, model.ParsingFailedBlock):
        reason = getattr(block.error, "abort_reason", "")
        raise _BadEntry(_UNCLOSED if reason.startswith("Unexpected") else f"not valid BibTeX: {reason[:200]}")
    if isinstance(block, model.String):
        _define(macros, block.key, _expanded(block.value, macros))
    if not isinstance(block, model.Entry):
        return
    if len(block.key) > _MAX_KEY_LENGTH:
        raise _BadEntry(f"expected a key at {block.key[:30]!r}")
    fields: dict[str, list[str]] = {}
    for field in block.fields:
        if not _FIELD_NAME.fullmatch(field.key):
            raise _BadEntry(f"expected a field's name at {field.key[:30]!r}")
        fields.setdefault(field.key.lower(), []).append(_expanded(field.value, macros))
    if block.entry_type == "macros":
        for name, values in fields.items():
            _define(macros, name, values[-1])
        return
    if sum(len(value) for values in fields.values() for value in values) > MAX_RECORD_BYTES:
        raise _BadEntry(TOO_LARGE)
    fields["citekey"] = [block.key if key is None else key]
    if "doi" in fields:
        fields["doi"] = [plain_latex(doi, ungroup=True) for doi in fields["doi"]]
    yield Entry(line, lambda name: fields.get(name.lower(), []), fields.keys)


def _define(macros: dict[str, str], name: str, value: str) -> None:
    """Macros can double one another, so together they are held to the size of one record."""
    if len(value) > 1000 and len(value) + sum(map(len, macros.values())) > MAX_RECORD_BYTES:
        raise _BadEntry(TOO_LARGE)
    macros[name.lower()] = value


def _expanded(value: str, macros: dict[str, str]) -> str:
    """A value is texts in braces or quotes, and names of macros, joined by #."""
    if _SIMPLE_VALUE.fullmatch(value):
        return value[1:-1]
    pieces = []
    size = 0
    for piece in _concatenated(value):
        is_text = piece[:1] + piece[-1:] in ("{}", '""')
        if not is_text and not re.fullmatch(r'[^\s={}()"%]+', piece):
            raise _BadEntry(f"expected a value, or a comma after it, at {piece[:30]!r}")
        pieces.append(piece[1:-1] if is_text else macros.get(piece.lower(), piece))
        size += len(pieces[-1])
        if size > MAX_RECORD_BYTES:
            raise _BadEntry(TOO_LARGE)
    return "".join(pieces)


def _concatenated(value: str) -> Iterator[str]:
    start = 0
    depth = 0
    is_quoted = False
    for mark in _VALUE_MARK.finditer(value):
        is_outside = depth == 0 and not is_quoted
        if mark[0] == "#" and is_outside:
            yield value[start : mark.start()].strip()
            start = mark.end()
        elif mark[0] in '{"' and is_outside and value[start : mark.start()].strip():
            raise _BadEntry(f"expected a comma before {value[mark.start() :][:30]!r}")
        elif mark[0] == '"' and depth <= 0:
            is_quoted = not is_quoted
        depth += (mark[0] == "{") - (mark[0] == "}")
    yield value[start:].strip()


def _shape(field: str, name: str, values: list[str]) -> list[str]:
    """Web of Science puts every value in a second pair of braces, and escapes & and _ in labels and ids too."""
    if field == "authors":
        values = [author for value in values for author in _authors(value)]
    if name != "citekey":
        values = [value if "<ccs2012" in value else plain_latex(value, ungroup=True) for value in values]
    if field == "authors" or field not in LIST_FIELDS:
        return values
    by_commas = field == "keywords" or name.lower() in ("keywords", "groups")
    entries = []
    for value in values:
        entries += split_list([value], "," if by_commas and not re.search(r"(?<!&amp);", value) else ";")
    return [" ".join(entry.split()) for entry in entries] if field == "labels" else entries


def _authors(value: str) -> list[str]:
    """An "and" in braces is part of a body's name, unless the braces hold the whole list."""
    names = [""]
    for piece in re.split(r"(?i)(\s+and\s+)", value):
        is_in_braces = names[-1].count("{") > names[-1].count("}")
        if piece.strip().lower() == "and" and not is_in_braces:
            names.append("")
        else:
            names[-1] += piece
    if len(names) == 1 and value.count(",") > 1:
        return split_names(plain_latex(value, ungroup=True))
    return [name for name in names if name.strip() != "others"]


def _recognises(head: str) -> bool:
    """Text before the first entry is a comment, unless it looks like another format."""
    found = re.search(rf"(?:\A|[\r\n])[ \t]*+{_OPENING}", head)
    before = [line for line in head[: found.start()].splitlines() if line.strip()] if found else []
    prose = [line.lstrip() for line in before if not line.lstrip().startswith("%")]
    other = any(line.startswith(("<", "{", "[", '"')) or ',"' in line or '\t"' in line for line in prose)
    return bool(found) and len(prose) <= 20 and not other


BIBTEX = EntryReader(
    _entries,
    {
        "id": ("citekey", "doi"),
        "title": ("title",),
        "abstract": ("abstract",),
        "keywords": ("author_keywords", "keywords", "keyword"),
        "labels": ("web-of-science-categories",),
        "authors": ("author",),
        "venue": ("journal", "journaltitle", "booktitle", "series"),
        "publisher": ("publisher",),
        "classes": ("mrclass", "msc", "pacs", "jel"),
        "year": ("year", "date"),
    },
    _shape,
    local_ids=("citekey",),
    dois=("doi",),
).format(_recognises)
