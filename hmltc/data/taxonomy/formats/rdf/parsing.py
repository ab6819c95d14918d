"""Triples from Turtle, N-Triples, RDF/XML and JSON-LD, as a stream. Nothing outside the file is ever read."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyoxigraph
from pyoxigraph import Quad, RdfFormat

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.json import DECODER, stream_json
from hmltc.data.files.source import MAX_RECORD_BYTES
from hmltc.data.files.text import head_text, open_text
from hmltc.data.files.xml import declared_encoding, read_elements
from hmltc.data.taxonomy.formats.rdf.graph import Statement
from hmltc.data.taxonomy.formats.rdf.roles import INVERSE_ROLES, PREFIXES, role_of

_BASE = "file:///hmltc/"  # Relative IRIs must not depend on where the file lies.
_XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>")
_POSITION = re.compile(r"\AParser error at line \d+ [^:]*: | \(line \d+\)\Z")
_CONTEXT_KEY = re.compile(r'"@context"\s*:\s*')
_BARE_KEY = re.compile(r'[{ ]"[^"@:\\]+": ')  # in the output of json.dumps
_NODES_PER_BATCH = 1000

# Lenient, because publishers' IRIs are not all valid: ACM's older file has spaces in thousands of them.
_parse = partial(pyoxigraph.parse, base_iri=_BASE, lenient=True)


def read_statements(file: Location, syntax: str) -> Iterator[Statement]:
    """The statements whose predicates have a role."""
    triples = {"Turtle": _turtle, "RDF/XML": _rdf_xml, "JSON-LD": _json_ld}[syntax](file)
    try:
        for triple in triples:
            if not (role := role_of(triple.predicate.value)):
                continue
            value = triple.object
            if isinstance(value, pyoxigraph.Literal):
                yield _node(triple.subject), role, value.value, value.language or ""
            elif role in INVERSE_ROLES:
                yield _node(value), INVERSE_ROLES[role], _node(triple.subject), None
            else:
                yield _node(triple.subject), role, _node(value), None
    except SyntaxError as error:
        # JSON-LD reaches the parser in pieces, whose lines are not the file's.
        where = f", line {error.lineno}" if error.lineno and syntax == "Turtle" else ""
        why = _POSITION.sub("", error.msg).replace(_BASE, "")[:200]
        raise InputError(
            f"{file}{where}: not valid {syntax} ({why}). Mend the file, or export it again."
        ) from None


def _node(term: Any) -> str:
    """An IRI as the file has it, or `_:` and a label for a node with none."""
    if not isinstance(term, pyoxigraph.NamedNode):
        return str(term)
    iri = term.value
    return iri.removeprefix(_BASE).removeprefix("#") or iri if iri.startswith(_BASE) else iri


def _turtle(file: Location) -> Iterator[Quad]:
    with open_text(file) as text:
        yield from _parse(text, RdfFormat.TURTLE)  # N-Triples is a subset of Turtle.


def _rdf_xml(file: Location) -> Iterator[Quad]:
    # Oxigraph takes a file that was cut short for a whole one, and has no limit on entities. lxml checks first.
    for _ in read_elements(file, lambda path: False):
        pass
    encoding = declared_encoding(file)
    with open_text(file, encoding) as text:
        if declaration := _XML_DECLARATION.match(head_text(file, encoding)):
            text.read(declaration.end())  # The encoding that it names has been undone.
        yield from _parse(text, RdfFormat.RDF_XML)


def _json_ld(file: Location) -> Iterator[Quad]:
    """The file is one document, or one to a line. A large document comes as the nodes of its graph."""
    file_context = _first_context(file)
    nodes: list[Any] = []
    for _, value in stream_json(file, None, envelopes=("@graph",)):
        if isinstance(value, dict) and ("@context" in value or "@graph" in value):
            # Each document has blank nodes of its own, whatever it calls them.
            document = _self_contained(file, value.pop("@context", file_context), [value])
            yield from _parse(document, RdfFormat.JSON_LD, rename_blank_nodes=True)
        else:
            nodes += value if isinstance(value, list) else [value]  # GND's file is a list of lists.
        if len(nodes) >= _NODES_PER_BATCH:
            yield from _parse(_self_contained(file, file_context, nodes), RdfFormat.JSON_LD)
            nodes = []
    yield from _parse(_self_contained(file, file_context, nodes), RdfFormat.JSON_LD)


def _first_context(file: Location) -> Any:
    """Some programs write a document's context before its graph, and others after it."""
    with open_text(file) as text:
        held = ""
        while block := text.read(1 << 20):
            held = held[-100:] + block
            if key := _CONTEXT_KEY.search(held):
                try:
                    return DECODER.raw_decode((held[key.end() :] + text.read(MAX_RECORD_BYTES)).lstrip())[0]
                except (ValueError, RecursionError):
                    break  # Reading the whole file will say what is wrong, and where.
    return None


def _self_contained(file: Location, context: Any, nodes: list[Any]) -> str:
    """A document of these nodes that names no remote context.

    The Library of Congress names one, but writes every term with its usual prefix, so those can stand in for it.
    """
    graph = json.dumps(nodes)
    if isinstance(context, str) and not _BARE_KEY.search(graph):
        context = PREFIXES
    elif address := _remote_context({"@context": context}):
        raise _remote_error(file, address)
    if '"@context"' in graph and (address := _remote_context(nodes)):
        raise _remote_error(file, address)
    # Our reader of JSON keeps a number as text, which the parser does not take for a version.
    written = json.dumps(context).replace('"@version": "1.1"', '"@version": 1.1')
    return f'{{"@context": {written}, "@graph": {graph}}}'


def _remote_context(value: Any, key: str = "") -> str | None:
    if isinstance(value, dict):
        return next(filter(None, (_remote_context(item, name) for name, item in value.items())), None)
    if isinstance(value, list):
        return next(filter(None, (_remote_context(item, key) for item in value)), None)
    return value if isinstance(value, str) and key in ("@context", "@import") else None


def _remote_error(file: Location, address: str) -> InputError:
    return InputError(
        f"{file} needs the remote context {address[:200]!r}, which hmltc never fetches. "
        "Paste the context into the file, or use the vocabulary's Turtle or RDF/XML."
    )
