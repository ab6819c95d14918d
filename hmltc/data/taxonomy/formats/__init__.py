"""The formats of taxonomy files, and finding a file's format from its content."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hmltc.core.errors import InputError, UsageError
from hmltc.core.folders import kind_of, read_manifest
from hmltc.core.storage import Location, PathLike
from hmltc.data.files.json import load_json
from hmltc.data.files.marc import is_binary_marc, is_marcxml
from hmltc.data.files.source import head_bytes
from hmltc.data.files.text import detect_encoding, head_text
from hmltc.data.files.workbook import ZIP_MARK
from hmltc.data.files.wrong_kinds import AS_TABLE, is_xml, wrong_kind
from hmltc.data.files.xml import declared_encoding, first_names
from hmltc.data.taxonomy.changes import with_ids_of
from hmltc.data.taxonomy.formats.authorities import read_authorities
from hmltc.data.taxonomy.formats.builder import TaxonomyBuilder as TaxonomyBuilder
from hmltc.data.taxonomy.formats.builder import nul_error
from hmltc.data.taxonomy.formats.dspace import is_dspace, read_dspace
from hmltc.data.taxonomy.formats.eprints import (
    is_eprints_list,
    is_eprints_xml,
    read_eprints_list,
    read_eprints_xml,
)
from hmltc.data.taxonomy.formats.mesh import is_mesh, read_mesh
from hmltc.data.taxonomy.formats.obo import is_obo, read_obo
from hmltc.data.taxonomy.formats.rdf import read_rdf
from hmltc.data.taxonomy.formats.tables import read_table
from hmltc.data.taxonomy.formats.tables.paths import is_path_list, read_path_list
from hmltc.data.taxonomy.merge import merged_like
from hmltc.data.taxonomy.stored_taxonomy import PARQUET_MARK, is_stored_json, read_parquet, taxonomy_file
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
    read: Callable[..., Taxonomy]  # given the file and a language
    is_rdf: bool = False  # `read` also takes a concept scheme.
    is_loose: bool = False  # It has no marks of its own, so a file of a known other kind is refused first.


def _is_rdf_xml(head: str) -> bool:
    """rdf:RDF is optional around a single resource. With no element in sight, the parser must tell."""
    return is_xml(head) and (
        first_names(head)[:1] in (["RDF"], []) or "22-rdf-syntax-ns#" in head or "skos/core#" in head
    )


def _is_json_ld(head: str) -> bool:
    return bool(_JSON.match(head) and _JSON_LD.search(head))


def _is_marc(head: str) -> bool:
    return is_marcxml(head) or is_binary_marc(head)


def _read_stored(file: Location, language: str | None) -> Taxonomy:
    if head_bytes(file).startswith(PARQUET_MARK):
        return read_parquet(file)
    stored = load_json(file)
    if not is_stored_json(stored):
        raise InputError(
            f"{file} is JSON, but neither JSON-LD nor a whole taxonomy.json written by hmltc. {AS_TABLE}"
        )
    return Taxonomy.from_json(stored)


FORMATS = {  # The first that recognises a file is taken.
    "skos-turtle": TaxonomyFormat(_TURTLE.match, partial(read_rdf, "Turtle"), is_rdf=True),
    "mesh-xml": TaxonomyFormat(is_mesh, read_mesh),
    "dspace": TaxonomyFormat(is_dspace, read_dspace),
    "eprints-xml": TaxonomyFormat(is_eprints_xml, read_eprints_xml),
    "marc-authority": TaxonomyFormat(_is_marc, read_authorities),
    "skos-xml": TaxonomyFormat(_is_rdf_xml, partial(read_rdf, "RDF/XML"), is_rdf=True),
    "skos-json-ld": TaxonomyFormat(_is_json_ld, partial(read_rdf, "JSON-LD"), is_rdf=True),
    "obo": TaxonomyFormat(is_obo, read_obo),
    "eprints": TaxonomyFormat(is_eprints_list, read_eprints_list),
    "hmltc": TaxonomyFormat(_JSON.match, _read_stored, is_loose=True),
    "paths": TaxonomyFormat(is_path_list, read_path_list, is_loose=True),
    "table": TaxonomyFormat(lambda head: True, read_table, is_loose=True),
}


def find_format(path: PathLike) -> tuple[Location, str]:
    """The file, which a folder of hmltc's holds, and the name of its format."""
    file = Location.of(path)
    if file.is_folder():
        file = _taxonomy_in(file)
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if head_bytes(file).startswith(PARQUET_MARK):
        return file, "hmltc"
    head = head_text(file).lstrip()
    is_binary = head.startswith(ZIP_MARK) or ("\0" in head and not is_binary_marc(head))
    name = "table" if is_binary else next(name for name, known in FORMATS.items() if known.recognises(head))
    if is_binary and not head.startswith(ZIP_MARK) and _is_mostly_text(head):
        raise nul_error(file, head_text(file).partition("\0")[0].count("\n") + 1)
    if FORMATS[name].is_loose and (kind := wrong_kind(head, "taxonomy")):
        raise InputError(f"{file} is {kind}")
    return file, name


def _is_mostly_text(head: str) -> bool:
    return not re.search(r"[\x01-\x08\x0e-\x19]", head)


def _taxonomy_in(folder: Location) -> Location:
    kind = kind_of(folder)
    if kind not in ("corpus", "model", "index"):
        raise InputError(f"{folder} is a folder, and not a corpus, model or index. Name a taxonomy file.")
    version = read_manifest(folder, kind).get("folder")  # An index points to its current version.
    return taxonomy_file(folder / version if version else folder)


def read_taxonomy(path: PathLike, language: str | None = None, concept_scheme: str | None = None) -> Taxonomy:
    file, name = find_format(path)
    known = FORMATS[name]
    # A stored taxonomy's scheme was chosen when it was first read.
    if concept_scheme and not known.is_rdf and name != "hmltc":
        raise UsageError(f"{file} is not RDF, so it has no concept schemes. Leave out --concept-scheme.")
    try:
        taxonomy = known.read(file, language, concept_scheme) if known.is_rdf else known.read(file, language)
    except InputError as error:
        # The readers of text advise a flag that is for papers alone.
        raise InputError(_ENCODING_ADVICE.sub("Save it as UTF-8", str(error))) from None
    if encoding := _guessed_encoding(file):
        note = f"The file is not Unicode, and is read as {encoding}. If names look wrong, save it as UTF-8."
        taxonomy.problems = (*taxonomy.problems, note)
    taxonomy.language = taxonomy.language or language
    if known.is_rdf:
        taxonomy.concept_scheme = concept_scheme
    return taxonomy


def read_newer(
    path: PathLike, earlier: Taxonomy, language: str | None, concept_scheme: str | None
) -> Taxonomy:
    """Another version of a taxonomy, read as the earlier one was, unless a language or a scheme is given."""
    is_rdf = FORMATS[find_format(path)[1]].is_rdf
    scheme = concept_scheme or (earlier.concept_scheme if is_rdf else None)
    newer = read_taxonomy(path, language or earlier.language, scheme)
    return merged_like(earlier, with_ids_of(earlier, newer))


def _guessed_encoding(file: Location) -> str | None:
    """Workbooks, Parquet, MARC and most XML state their encodings."""
    start = head_bytes(file)
    if start.startswith((ZIP_MARK.encode(), PARQUET_MARK)) or is_binary_marc(start.decode("latin-1")):
        return None
    encoding = detect_encoding(file)
    return None if encoding.startswith("utf") or declared_encoding(file) else encoding
