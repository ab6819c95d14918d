"""The formats of taxonomy files, and finding a file's format from its content."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hmltc.core.errors import InputError
from hmltc.core.storage import Location, PathLike
from hmltc.data.files.marc import is_binary_marc, is_marcxml
from hmltc.data.files.source import head_bytes
from hmltc.data.files.text import detect_encoding, head_text
from hmltc.data.files.workbook import ZIP_MARK
from hmltc.data.files.xml import declared_encoding, first_names
from hmltc.data.taxonomy.formats.authorities import read_authorities
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder
from hmltc.data.taxonomy.formats.dspace import is_dspace, read_dspace
from hmltc.data.taxonomy.formats.eprints import (
    is_eprints_list,
    is_eprints_xml,
    read_eprints_list,
    read_eprints_xml,
)
from hmltc.data.taxonomy.formats.kinds import read_kinds
from hmltc.data.taxonomy.formats.levels import read_levels
from hmltc.data.taxonomy.formats.links import read_links
from hmltc.data.taxonomy.formats.mesh import is_mesh, read_mesh
from hmltc.data.taxonomy.formats.obo import is_obo, read_obo
from hmltc.data.taxonomy.formats.paths import is_path_list, read_path_list, read_paths
from hmltc.data.taxonomy.formats.skos import read_skos
from hmltc.data.taxonomy.formats.stored import PARQUET_MARK, read_stored, stored_file
from hmltc.data.taxonomy.formats.table import Table
from hmltc.data.taxonomy.formats.unsupported import is_xml, other_kind
from hmltc.data.taxonomy.formats.unused import unused_column_notes
from hmltc.data.taxonomy.tree import Taxonomy

_ENCODING_ADVICE = re.compile("[Nn]ame its encoding with --encoding")
_JSON = re.compile(r"""\{\s*["}]|\[\s*[\[{\]]""")
_JSON_LD = re.compile(r'"@(?:context|graph|id|type)"\s*:')
_TURTLE = re.compile(
    r"(?:#[^\r\n]*+\s*+)*+"  # comments, and then a directive or a statement
    r"(?:@prefix\b|@base\b|prefix\s+[\w.-]*:|base\s*<"
    r"|(?:<[^<>\n]*>|_:\S+)\s+(?:a\s+<|<(?:\w+://|urn:|#)[^<>\s]*>\s*[<\"_]))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TaxonomyFormat:
    recognises: Callable[[str], object]  # given the start of the file
    read: Callable[[Location, str | None], Taxonomy]  # given the file and a language
    is_loose: bool = False  # It has no marks of its own, so a file of a known other kind is refused first.


def _is_rdf_xml(head: str) -> bool:
    """rdf:RDF is optional around a single resource. With no element in sight, the parser must tell."""
    return is_xml(head) and (first_names(head)[:1] in (["RDF"], []) or "skos/core#" in head)


def _is_json_ld(head: str) -> bool:
    return bool(_JSON.match(head) and _JSON_LD.search(head))


def _is_marc(head: str) -> bool:
    return is_marcxml(head) or is_binary_marc(head)


def _read_table(file: Location, language: str | None) -> Taxonomy:
    table = Table.read(file, language)
    builder = TaxonomyBuilder(file)
    if table.has("kind") or table.has("subfields"):
        read_kinds(table, builder.problems)
    if table.headings.levels:
        read_levels(table, builder)
    elif table.has("path") and not table.has("parent"):
        read_paths(table, builder)
    else:
        read_links(table, builder)
    builder.problems += unused_column_notes(table)
    del table  # The builder needs as much memory again.
    return builder.build()


FORMATS = {  # The first that recognises a file is taken.
    "skos-turtle": TaxonomyFormat(_TURTLE.match, partial(read_skos, "Turtle")),
    "mesh-xml": TaxonomyFormat(is_mesh, read_mesh),
    "dspace": TaxonomyFormat(is_dspace, read_dspace),
    "eprints-xml": TaxonomyFormat(is_eprints_xml, read_eprints_xml),
    "marc-authority": TaxonomyFormat(_is_marc, read_authorities),
    "skos-xml": TaxonomyFormat(_is_rdf_xml, partial(read_skos, "RDF/XML")),
    "skos-json-ld": TaxonomyFormat(_is_json_ld, partial(read_skos, "JSON-LD")),
    "obo": TaxonomyFormat(is_obo, read_obo),
    "eprints": TaxonomyFormat(is_eprints_list, read_eprints_list),
    "hmltc": TaxonomyFormat(_JSON.match, read_stored, is_loose=True),
    "paths": TaxonomyFormat(is_path_list, read_path_list, is_loose=True),
    "table": TaxonomyFormat(lambda head: True, _read_table, is_loose=True),
}


def find_format(path: PathLike) -> tuple[Location, str]:
    """The file, which a folder of hmltc's holds, and the name of its format."""
    file = stored_file(Location.of(path))
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if head_bytes(file).startswith(PARQUET_MARK):
        return file, "hmltc"
    head = head_text(file).lstrip()
    is_binary = head.startswith(ZIP_MARK) or ("\0" in head and not is_binary_marc(head))
    name = "table" if is_binary else next(name for name, known in FORMATS.items() if known.recognises(head))
    if FORMATS[name].is_loose and (kind := other_kind(head)):
        raise InputError(f"{file} is {kind}")
    return file, name


def read_taxonomy(path: PathLike, language: str | None = None, concept_scheme: str | None = None) -> Taxonomy:
    file, name = find_format(path)
    taxonomy = read_as(name, file, language)
    taxonomy.language = taxonomy.language or language
    taxonomy.concept_scheme = taxonomy.concept_scheme or concept_scheme
    return taxonomy


def read_as(format_: str, file: Location, language: str | None) -> Taxonomy:
    try:
        taxonomy = FORMATS[format_].read(file, language)
    except InputError as error:
        # The readers of text advise a flag that is for papers alone.
        raise InputError(_ENCODING_ADVICE.sub("Save it as UTF-8", str(error))) from None
    if encoding := _guessed_encoding(file):
        note = f"The file is not Unicode, and is read as {encoding}. If names look wrong, save it as UTF-8."
        taxonomy.problems = (*taxonomy.problems, note)
    return taxonomy


def _guessed_encoding(file: Location) -> str | None:
    """Workbooks, Parquet, MARC and most XML state their encodings."""
    start = head_bytes(file)
    if start.startswith((ZIP_MARK.encode(), PARQUET_MARK)) or is_binary_marc(start.decode("latin-1")):
        return None
    encoding = detect_encoding(file)
    return None if encoding.startswith("utf") or declared_encoding(file) else encoding
