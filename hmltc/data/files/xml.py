"""XML through lxml, as a stream and within limits. Nothing outside the file is ever read."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from html.entities import html5
from typing import Any, NoReturn, TypeAlias

from lxml import etree

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import MAX_DEPTH, MAX_RECORD_BYTES, TOO_LARGE, open_bytes
from hmltc.data.files.text import open_text

Element: TypeAlias = etree._Element
Wanted = Callable[[list[str]], bool]  # given the names from the outermost element down to this one

MAX_ENTITY_BYTES = 1 << 20

_CHUNK = 1 << 16
_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]{1,40})""")
_REFERENCE = re.compile(r"&([^\s&;#<]+);")
_PARAMETER_ENTITY = re.compile(r"<!ENTITY\s+%\s+(\S+)")
_CONTROLS = bytes(byte for byte in range(1, 32) if byte not in b"\t\n\r")
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_TOO_DEEP_PATH = "/*" * (MAX_DEPTH + 1)
_TOO_DEEP = f"elements are nested past the limit of {MAX_DEPTH}"
_TOO_MANY_ENTITIES = "entities expand past the limit of 1 MB"
_UNDEFINED_ENTITY = "&{}; is defined only outside the file, or nowhere"
_UNDECLARED = (etree.ErrorTypes.ERR_UNDECLARED_ENTITY, etree.ErrorTypes.WAR_UNDECLARED_ENTITY)
_LAST_EXACT_LINE = 65534
_MOST_ERRORS_LOGGED = 100  # Past these, libxml2 reports only a fatal one.


def read_elements(
    file: Location, wanted: Wanted, encoding: str | None = None
) -> Iterator[tuple[int, Element]]:
    """Each outermost element whose path is wanted, with its line. Names come without their prefixes."""
    parser = _Parser(file)
    for root in parser.parse(encoding):
        parser.check_depth(root)
        for line, element in _take(parser, root, [], wanted, parser.finished):
            for inner in element.iter():
                name = inner.tag
                if ":" in name or "}" in name:
                    inner.tag = local_name(name)
            yield line, element


def first_names(head: str) -> list[str]:
    """The names of the first elements, without prefixes. Text that is not XML has none."""
    return [name for name in _MARKUP.findall(head) if name] if head.lstrip().startswith("<") else []


@lru_cache(maxsize=1024)
def local_name(name: str) -> str:
    """A name without its namespace, or without a prefix that the file never declared."""
    return name.rpartition("}")[2].rpartition(":")[2]


def declared_encoding(file: Location) -> str | None:
    """The legacy encoding that the file declares, unless an editor has since saved it as Unicode."""
    with open_bytes(file) as opened:
        head = opened.read(1 << 20)
    declaration = _ENCODING.match(head)
    name = declaration[1].decode().lower() if declaration else "utf-8"
    if name.startswith("utf"):
        return None
    try:
        if not codecs.getincrementaldecoder("utf-8")().decode(head).isascii():
            return None
    except UnicodeDecodeError:
        pass
    try:
        if b"<?xml".decode(name) == "<?xml":
            # As in browsers, Latin-1 stands for its superset Windows-1252.
            return {"iso8859-1": "cp1252", "ascii": None}.get(codecs.lookup(name).name, name)
    except (LookupError, ValueError):
        pass
    raise InputError(f"{file} declares the encoding {name}, which does not fit it. Name the right one.")


def _take(
    parser: "_Parser", element: Element, above: list[str], wanted: Wanted, complete: bool
) -> Iterator[tuple[int, Element]]:
    """The wanted elements that are complete. All that is complete leaves the tree, which so stays small."""
    path = [*above, local_name(element.tag)]
    if wanted(path):
        if complete:
            yield _line_of(element), element
        return
    for child in list(element):
        child_complete = complete or child.getnext() is not None
        yield from _take(parser, child, path, wanted, child_complete)
        if child_complete:
            element.remove(child)
            parser.held_bytes = 0


def _line_of(element: Element) -> int:
    """libxml2 keeps 16 bits of an element's line. Past those, it gives the line where the next text ends."""
    line = element.sourceline or 1
    if line <= _LAST_EXACT_LINE:
        return line
    while element.text is None and len(element):
        element = element[0]
    return line - (element.text or element.tail or "").count("\n")


@cache
def _character_entities() -> str:
    declarations = []
    for name, characters in html5.items():
        if name.endswith(";") and name not in ("lt;", "gt;", "amp;", "quot;", "apos;"):
            value = "".join(f"&#38;#{ord(character)};" for character in characters)
            declarations.append(f'<!ENTITY {name[:-1]} "{value}">')
    return "".join(declarations)


class _StandInDtd(etree.Resolver):
    """Answers for every outside DTD. Those of publishing give characters the same names as HTML does."""

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        return self.resolve_string(_character_entities(), context)


class _Parser:
    """Feeds a file to lxml, and holds it to hmltc's limits, which are stricter than libxml2's."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self.finished = False
        self.held_bytes = 0  # fed since the caller last made room
        self._root: Element | None = None
        self._line = 1
        self._ending = ""
        self._parameter_entities: set[str] = set()
        self._entity_sizes: dict[str, int] = {}
        self._expanded_bytes = 0
        self._lxml = etree.XMLPullParser(
            events=("start",),
            encoding="utf-8",
            resolve_entities="internal",
            no_network=True,
            load_dtd=True,
            huge_tree=True,  # libxml2's own limit on a text is below MAX_RECORD_BYTES.
            recover=True,  # Only so that an undeclared prefix passes: `_check_errors` refuses the rest.
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
        self._lxml.resolvers.add(_StandInDtd())

    def parse(self, encoding: str | None) -> Iterator[Element]:
        """The outermost element after each chunk, with as much in it as has been parsed."""
        with open_text(self.file, encoding or declared_encoding(self.file)) as text:
            chunk = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text.read(_CHUNK))
            if not chunk.lstrip().startswith("<") and chunk.strip():
                raise InputError(f"{self.file} is not XML: it starts with {chunk.strip()[:30]!r}.")
            while chunk:
                if "&" in chunk[-100:]:
                    chunk += text.readline(100)  # so that an entity's name is counted whole
                self._feed(chunk)
                if self._root is not None:
                    yield self._root
                if self.held_bytes > MAX_RECORD_BYTES:
                    self._refuse(self._line, TOO_LARGE)
                chunk = text.read(_CHUNK)
        self.finished = True
        try:
            root = self._lxml.close()
        except etree.XMLSyntaxError:
            root = None
        self._check_errors()
        if root is None:
            raise InputError(f"{self.file} is not XML: it has no element.")
        yield root

    def check_depth(self, root: Element) -> None:
        for element in root.xpath(_TOO_DEEP_PATH):
            self._refuse(_line_of(element), _TOO_DEEP)

    def _feed(self, chunk: str) -> None:
        if self._root is None:
            self._parameter_entities.update(_PARAMETER_ENTITY.findall(chunk))
        self._count_entities(chunk)
        # XML forbids these characters, but text pasted from PDFs brings them.
        data = chunk.replace("\ufffe", " ").replace("\uffff", " ").encode().translate(_CONTROLS_TO_SPACES)
        self._lxml.feed(data)
        self._check_errors()
        started = list(self._lxml.read_events())
        if started and self._root is None:
            self._root = started[0][1].getroottree().getroot()
            self._measure_entities(self._root)
            self._count_entities(chunk)
        if len(self._lxml.feed_error_log) >= _MOST_ERRORS_LOGGED:
            self._check_references(chunk)
        self.held_bytes += len(data)
        self._line += chunk.count("\n")
        self._ending = (self._ending + chunk[-200:])[-200:]

    def _check_errors(self) -> None:
        for error in self._lxml.feed_error_log:
            if error.type in _UNDECLARED:
                name = error.message.split("'")[1]
                if name not in self._parameter_entities:  # Those only bring in parts of a DTD.
                    self._refuse(error.line, _UNDEFINED_ENTITY.format(name))
            elif error.level == etree.ErrorLevels.FATAL:
                self._refuse(error.line, self._explain(error))

    def _check_references(self, chunk: str) -> None:
        """With a DOCTYPE an unknown entity is not fatal, and undeclared prefixes may have filled the log."""
        if self._root is None or not self._root.getroottree().docinfo.doctype:
            return
        for found in _REFERENCE.finditer(chunk):
            if f"{found[1]};" not in html5 and found[1] not in self._entity_sizes:
                line = self._line + chunk.count("\n", 0, found.start())
                self._refuse(line, _UNDEFINED_ENTITY.format(found[1]))

    def _explain(self, error: Any) -> str:
        message = error.message.strip()[:200]
        if error.type == etree.ErrorTypes.ERR_DOCUMENT_END or "declaration allowed only" in message:
            return "text follows the end of the XML. Keep each document in a file of its own"
        if error.type == etree.ErrorTypes.ERR_ENTITY_LOOP or "Maximum entity" in message:
            return _TOO_MANY_ENTITIES
        if "Excessive depth" in message:
            return _TOO_DEEP
        if self.finished and not self._ends_with_root():
            return "the XML is cut short. Export or download the file again"
        return f"not well-formed XML ({message}). Mend that line, or export the file again"

    def _ends_with_root(self) -> bool:
        """libxml2 reports some faults, such as a bare ampersand, only at the end of a whole file."""
        closed = re.search(r"</([^<>\s]+)\s*>\s*\Z", self._ending)
        return bool(closed and self._root is not None and local_name(closed[1]) == local_name(self._root.tag))

    def _measure_entities(self, root: Element) -> None:
        """libxml2 lets entities grow with the file, to five times its size."""
        dtd = root.getroottree().docinfo.internalDTD
        values = {entity.name: entity.content or "" for entity in dtd.iterentities()} if dtd else {}

        def size(name: str, depth: int) -> int:
            if name in values and name not in self._entity_sizes:
                if depth > 20:
                    self._refuse(self._line, _TOO_MANY_ENTITIES)
                inner = sum(size(other, depth + 1) for other in _REFERENCE.findall(values[name]))
                self._entity_sizes[name] = len(values[name].encode()) + inner
            return self._entity_sizes.get(name, 0)

        for name in values:
            size(name, 0)

    def _count_entities(self, chunk: str) -> None:
        if self._entity_sizes:
            self._expanded_bytes += sum(self._entity_sizes.get(name, 0) for name in _REFERENCE.findall(chunk))
            if self._expanded_bytes > MAX_ENTITY_BYTES:
                self._refuse(self._line, _TOO_MANY_ENTITIES)

    def _refuse(self, line: int, problem: str) -> NoReturn:
        raise InputError(f"{self.file}, line {line}: {problem}.")
