"""XML as a stream, within limits. Nothing outside the file is ever read."""

import codecs
import re
from collections.abc import Callable, Iterator
from html.entities import html5
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from hmltc.errors import InputError
from hmltc.files.source import MAX_DEPTH, MAX_RECORD_BYTES, TOO_LARGE, open_bytes
from hmltc.files.text import open_text
from hmltc.storage import Location

MAX_ENTITY_BYTES = 1 << 20

_CHUNK = 1 << 18
_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]{1,40})""")
_REFERENCE = re.compile(r"&([^\s&;#<]+);")
_ILLEGAL = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # Text pasted from PDFs brings these.
_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_TOO_MUCH = "entities expand past the limit of 1 MB"


def safe_xml(file: Location) -> bytes:
    """The whole document as UTF-8, with its own entities expanded and no DOCTYPE. Lines keep their numbers."""
    writer = _Writer(file)
    return b"".join(writer.take() for _ in writer.parse(None))


def read_elements(
    file: Location, wanted: Callable[[list[str]], bool], encoding: str | None = None
) -> Iterator[tuple[int, Element]]:
    """Each outermost element whose path is wanted, with its line. Names come without their prefixes."""
    picker = _Picker(file, wanted)
    for _ in picker.parse(encoding):
        found, picker.found = picker.found, []
        yield from found


def first_names(head: str) -> list[str]:
    """The names of the first elements, without prefixes. Text that is not XML has none."""
    return [name for name in _MARKUP.findall(head) if name] if head.lstrip().startswith("<") else []


def _declared_encoding(file: Location) -> str | None:
    """Editors leave the declaration as it was when they save in Unicode, so the bytes have the last word."""
    with open_bytes(file) as opened:
        head = opened.read(1 << 20)
    if not (declared := _ENCODING.match(head)) or (name := declared[1].decode().lower()).startswith("utf"):
        return None
    try:
        if not codecs.getincrementaldecoder("utf-8")().decode(head).isascii():
            return None
    except UnicodeDecodeError:
        pass
    try:
        if b"<?xml".decode(name) == "<?xml":
            return {"iso8859-1": "cp1252", "ascii": None}.get(codecs.lookup(name).name, name)
    except (LookupError, ValueError):
        pass
    raise InputError(f"{file} declares the encoding {name}, which does not fit it. Name the right one.")


class _Parser:
    """Expat under the limits. It reads no DTD or entity by itself, and is given no way to."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self.path: list[str] = []
        self.record_start: int | None = None
        self._entities: dict[str, str] = {}
        self._sizes: dict[str, int] = {}
        self._expanded = 0
        self._chunk = ""
        self.expat = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.specified_attributes = True  # A DTD's default would be copied into every element.
        parser.StartElementHandler = self.start
        parser.EndElementHandler = self.end
        parser.CharacterDataHandler = self.text
        parser.EntityDeclHandler = lambda name, parameter, value, *_: self._declare(name, parameter, value)
        parser.EndDoctypeDeclHandler = self._measure_entities
        parser.SkippedEntityHandler = self._undeclared
        parser.ExternalEntityRefHandler = lambda *_: self.refuse("an external entity, which is never read")

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self.path.append(name.rpartition(":")[2])
        if len(self.path) > MAX_DEPTH:
            self.refuse(f"elements are nested past the limit of {MAX_DEPTH}")

    def end(self, name: str) -> None:
        self.path.pop()

    def text(self, text: str) -> None:
        raise NotImplementedError

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.file}, line {self.expat.CurrentLineNumber}: {problem}.")

    def check_size(self, position: int) -> None:
        start = self.expat.CurrentByteIndex if self.record_start is None else self.record_start
        if position - start > MAX_RECORD_BYTES:
            self.refuse(TOO_LARGE)

    def parse(self, encoding: str | None) -> Iterator[None]:
        """Pauses after each chunk, so that the caller can take what it gave."""
        fed = 0
        with open_text(self.file, encoding or _declared_encoding(self.file)) as text:
            while chunk := text.read(_CHUNK):
                if not fed:
                    chunk = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), chunk)
                chunk = _ILLEGAL.sub(" ", chunk)
                self._count_ahead(chunk)
                data = chunk.encode()
                self._feed(data, last=False)
                fed += len(data)
                self.check_size(fed)
                yield
        self._feed(b"", last=True)
        yield

    def _feed(self, data: bytes, last: bool) -> None:
        try:
            self.expat.Parse(data, last)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code)
            if "amplification" in problem:
                self.refuse(_TOO_MUCH)
            if last:
                self.refuse("the XML is cut short. Export or download the file again")
            if problem == expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT:
                self.refuse("text follows the end of the XML. Keep each document in a file of its own")
            self.refuse(f"not well-formed XML ({problem}). Mend that line, or export the file again")

    def _declare(self, name: str, parameter: bool, value: str | None) -> None:
        if value is not None and not parameter:
            if self.expat.CurrentByteIndex > MAX_ENTITY_BYTES or len(self._entities) >= 10_000:
                self.refuse(_TOO_MUCH)
            self._entities[name] = value

    def _measure_entities(self) -> None:
        for name in self._entities:
            self._size(name, 0)
        self._count(self._chunk)

    def _size(self, name: str, depth: int) -> int:
        if name in self._entities and name not in self._sizes:
            if depth > 20:
                self.refuse(_TOO_MUCH)
            value = self._entities[name]
            inner = sum(self._size(other, depth + 1) for other in _REFERENCE.findall(value))
            self._sizes[name] = len(value.encode()) + inner
            if self._sizes[name] > MAX_ENTITY_BYTES:
                self.refuse(_TOO_MUCH)
        return self._sizes.get(name, 0)

    def _count_ahead(self, chunk: str) -> None:
        """References are counted before expat expands them, with any that the last chunk left half done."""
        _, ampersand, rest = self._chunk.rpartition("&")
        self._chunk = (ampersand + rest if ampersand and ";" not in rest else "") + chunk
        if self._sizes:
            self._count(self._chunk)

    def _count(self, text: str) -> None:
        self._expanded += sum(self._sizes.get(name, 0) for name in _REFERENCE.findall(text))
        if self._expanded > MAX_ENTITY_BYTES:
            self.refuse(_TOO_MUCH)

    def _undeclared(self, name: str, parameter: bool) -> None:
        """The DTDs of publishing define the same names for characters as HTML does."""
        if not parameter:
            self.text(html5.get(f"{name};") or self.refuse(f"&{name}; is defined only outside the file"))


class _Writer(_Parser):
    def __init__(self, file: Location) -> None:
        super().__init__(file)
        self._pieces: list[str] = []
        self._line = 1

    def start(self, name: str, attributes: dict[str, str]) -> None:
        super().start(name, attributes)
        listed = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        behind = max(self.expat.CurrentLineNumber - self._line, 0)
        self._line += behind
        self._pieces.append(f"<{name}{listed}" + "\n" * behind + ">")
        self.record_start = self.expat.CurrentByteIndex

    def end(self, name: str) -> None:
        super().end(name)
        self._pieces.append(f"</{name}>")
        self.record_start = self.expat.CurrentByteIndex

    def text(self, text: str) -> None:
        self._line += text.count("\n")
        self._pieces.append(escape(text, {"\r": "&#13;"}))

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return "".join(pieces).encode()


class _Picker(_Parser):
    def __init__(self, file: Location, wanted: Callable[[list[str]], bool]) -> None:
        super().__init__(file)
        self.found: list[tuple[int, Element]] = []
        self._wanted = wanted
        self._tree: TreeBuilder | None = None
        self._line = self._depth = 0

    def start(self, name: str, attributes: dict[str, str]) -> None:
        super().start(name, attributes)
        if self._tree is None and self._wanted(self.path):
            self._tree, self._depth = TreeBuilder(), len(self.path)
            self._line, self.record_start = self.expat.CurrentLineNumber, self.expat.CurrentByteIndex
        if self._tree is not None:
            self._tree.start(self.path[-1], attributes)

    def end(self, name: str) -> None:
        if self._tree is not None:
            element = self._tree.end(self.path[-1])
            if len(self.path) == self._depth:
                self.check_size(self.expat.CurrentByteIndex)
                self.found.append((self._line, element))
                self._tree = self.record_start = None
        super().end(name)

    def text(self, text: str) -> None:
        if self._tree is not None:
            self._tree.data(text)
