"""Statements from RDF/XML, Turtle, N-Triples and JSON-LD. Nothing outside the file is ever read."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self
from xml.sax import SAXParseException

from rdflib import BNode, Graph, Literal
from rdflib.plugins.parsers.jsonld import to_rdf
from rdflib.plugins.parsers.notation3 import BadSyntax

from hmltc.core.errors import HmltcError, InputError
from hmltc.core.storage import Location
from hmltc.data.files.json import load_json
from hmltc.data.files.text import open_text
from hmltc.data.files.xml import safe_xml
from hmltc.data.taxonomy.columns import MAX_TOPICS
from hmltc.data.taxonomy.formats.builder import too_many_topics

_CONCEPT = "http://www.w3.org/2004/02/skos/core#Concept"
_MAX_CHARACTERS = 1 << 30
_BASE = "file:///hmltc/"  # Relative IRIs must not depend on where the file lies.

Statements = dict[str, dict[str, list[tuple[str, str]]]]  # role → subject → values, with their languages

# rdflib remarks on every IRI with a space in it, and ACM's older file has thousands.
logging.getLogger("rdflib.term").addFilter(lambda record: "look like a valid URI" not in str(record.msg))


class _StatementCollector(Graph):
    """Keeps only the statements that have a role, as plain text: a fraction of what a graph would hold."""

    def __init__(self, file: Location, role_of: Callable[[str], str | None]) -> None:
        super().__init__(bind_namespaces="none")
        self.statements: Statements = defaultdict(lambda: defaultdict(list))
        self._file = file
        self._role_of = role_of
        self._concepts: set[str] = set()

    def add(self, triple: Any) -> Self:
        subject, predicate, value = triple
        if role := self._role_of(str(predicate)):
            id_ = _text(subject)
            text = _text(value)
            language = value.language if isinstance(value, Literal) else None
            self.statements[role][id_].append((text, (language or "").lower()))
            if text == _CONCEPT and role == "type":
                self._concepts.add(id_)
                if len(self._concepts) > MAX_TOPICS:
                    raise too_many_topics(self._file)
        return self


def _text(term: Any) -> str:
    if isinstance(term, Literal):
        return " ".join(term.encode().decode().split())  # Raises on half of a surrogate pair.
    if isinstance(term, BNode):
        return f"_:{term}"
    iri = term.encode().decode()
    return iri.removeprefix(_BASE).removeprefix("#") or iri if iri.startswith(_BASE) else iri


def read_statements(file: Location, syntax: str, role_of: Callable[[str], str | None]) -> Statements:
    sink = _StatementCollector(file, role_of)
    try:
        if syntax == "JSON-LD":
            to_rdf(_self_contained(file, load_json(file)), sink, base=_BASE, version=1.1)
        elif syntax == "RDF/XML":
            sink.parse(data=safe_xml(file), format="xml", publicID=_BASE)
        else:  # N-Triples is a subset of Turtle.
            sink.parse(data=_whole_text(file), format="turtle", publicID=_BASE)
    except (HmltcError, OSError, MemoryError):
        raise
    except Exception as error:  # On bad input, rdflib's parsers raise anything from IndexError up.
        raise InputError(_error_message(file, syntax, error)) from None
    return sink.statements


def _error_message(file: Location, syntax: str, error: Exception) -> str:
    where = ""
    if isinstance(error, BadSyntax):
        where = f", line {error.lines + 1}"
        why = error._why[:200]
    elif isinstance(error, SAXParseException):
        where = f", line {error.getLineNumber()}"
        why = error.getMessage()
    elif isinstance(error, RecursionError):
        why = "it is nested too deeply"
    elif isinstance(error, IndexError):
        why = "it may be cut short"
    elif isinstance(error, TypeError) and syntax == "RDF/XML":
        why = "an element has no namespace"
    elif isinstance(error, TypeError | AttributeError | KeyError):  # Their messages speak only of Python.
        why = "its structure is not that of RDF"
    else:
        why = str(error).replace(_BASE, "")[:200]
    return f"{file}{where}: not valid {syntax} ({why}). Mend the file, or export it again."


def _whole_text(file: Location) -> str:
    pieces = []
    size = 0
    with open_text(file) as text:
        while piece := text.read(1 << 20):
            pieces.append(piece)
            if (size := size + len(piece)) > _MAX_CHARACTERS:
                raise InputError(f"{file} is over the limit of 1 GB for a Turtle or N-Triples file.")
    return "".join(pieces)


def _self_contained(file: Location, document: Any) -> Any:
    """rdflib would fetch a context that is given by its address, wherever in the document that stands."""
    waiting: list[tuple[str, Any]] = [("", document)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((key, item) for item in value)
        elif isinstance(value, str) and key in ("@context", "@import"):
            raise InputError(
                f"{file} names the remote context {value[:200]!r}, which hmltc never fetches. "
                "Paste the context into the file, or use the vocabulary's Turtle or RDF/XML."
            )
    return document
