"""The table of formats, and finding a file's format from its content."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from hmltc.core.errors import InputError, UsageError, choices_hint
from hmltc.core.storage import Location, PathLike
from hmltc.data.files.source import find_files, find_files_with_content, head_bytes
from hmltc.data.files.text import head_text
from hmltc.data.files.wrong_kinds import wrong_kind
from hmltc.data.readers.annif import ANNIF_FOLDER, find_folders
from hmltc.data.readers.base import Format, Part, ReadOptions, Source
from hmltc.data.readers.bibtex import BIBTEX
from hmltc.data.readers.delimited import ANNIF_TSV, CSV, TSV
from hmltc.data.readers.delta import DELTA, open_table
from hmltc.data.readers.endnote_xml import ENDNOTE_XML
from hmltc.data.readers.fields import WrongColumnsError
from hmltc.data.readers.jats import JATS
from hmltc.data.readers.jsonl import JSON, JSONL
from hmltc.data.readers.marc import MARC, MARCXML
from hmltc.data.readers.mods import MODS
from hmltc.data.readers.oai import OAI_PMH
from hmltc.data.readers.oai_pages import unfinished_pages
from hmltc.data.readers.parquet import PARQUET
from hmltc.data.readers.pdf import PDF
from hmltc.data.readers.pubmed import PUBMED
from hmltc.data.readers.tagged import ENDNOTE, MEDLINE, RIS, WEB_OF_SCIENCE
from hmltc.data.readers.xlsx import XLSX

FORMATS: dict[str, Format] = {  # The first that recognises a file is taken.
    "pdf": PDF,
    "parquet": PARQUET,
    "delta": DELTA,
    "xlsx": XLSX,
    "jsonl": JSONL,
    "json": JSON,
    "pubmed": PUBMED,
    "oai-pmh": OAI_PMH,
    "marcxml": MARCXML,
    "mods": MODS,
    "jats": JATS,
    "endnote-xml": ENDNOTE_XML,
    "marc": MARC,
    "ris": RIS,
    "medline": MEDLINE,
    "wos": WEB_OF_SCIENCE,
    "endnote": ENDNOTE,
    "bibtex": BIBTEX,
    "annif-folder": ANNIF_FOLDER,
    "annif-tsv": ANNIF_TSV,
    "csv": CSV,  # Any other text is tried as a table, so these two come last.
    "tsv": TSV,
}
BINARY = ("pdf", "parquet", "delta", "xlsx", "marc")  # These have no text encoding.
_NO_LABEL_COLUMNS = "must have a column named id, and one named labels or topics."


def check_format_name(name: str | None) -> None:
    if name is not None and name not in FORMATS:
        raise UsageError(f"There is no format {name!r}. {choices_hint(name, FORMATS)}")


def find_sources(inputs: Iterable[PathLike], options: ReadOptions) -> list[Source]:
    """Recognise every input, and read its first records, so that a wrong file is refused at once."""
    check_format_name(options.format)
    files = find_files(inputs)
    folders = find_folders(files, options)
    sources = []
    folders_added = set()
    for file in files:
        if file not in folders:
            sources.append(_source(file, options))
        elif file.parent not in folders_added:
            folders_added.add(file.parent)
            sources.append(folders[file])
    for source in sources:
        if not FORMATS[source.format].is_document:
            next(FORMATS[source.format].read(Part(source)), None)
    check_named(sources, options.fields.keys() - {"labels"})  # Only some commands need the labels.
    unfinished = {
        page.file for page in unfinished_pages([each for each in sources if each.format == "oai-pmh"])
    }
    return [replace(source, is_whole=False) if source.file in unfinished else source for source in sources]


def check_named(sources: Sequence[Source], fields: Collection[str]) -> None:
    """Refuse a name that `--field` gives to one of these fields, unless a record of any of the files has it."""
    tables = [source for source in sources if not FORMATS[source.format].is_document]
    named = tables[0].options.fields if tables else {}
    complaints = {field: "" for field, name in named.items() if field in fields and name.strip()}
    for source in tables:
        if not complaints:
            return
        lacking = FORMATS[source.format].lacks(source, complaints)
        complaints = {field: complaints[field] or complaint for field, complaint in lacking.items()}
    if complaint := next(filter(None, complaints.values()), None):
        where = tables[0].file if len(tables) == 1 else f"the {len(tables):,} files"
        raise InputError(f"No record of {where} has {complaint}")


def find_changes(inputs: Iterable[PathLike], options: ReadOptions) -> list[Source]:
    """A night with no changes may bring an empty file or folder."""
    files = find_files_with_content(inputs)
    return find_sources(files, options) if files else []


def find_label_tables(given: "PathLike | None") -> list[Source]:
    """A table whose labels are not found would pass for one that takes every paper's labels away."""
    if not given:
        return []
    try:
        sources = find_sources([given], ReadOptions())
    except WrongColumnsError as error:  # Its advice is for files of papers, to which --field applies.
        names = ", ".join(name[:40] for name in error.names[:30])
        raise InputError(f"{Location.of(given)} {_NO_LABEL_COLUMNS} It has: {names}.") from None
    for source in sources:
        fields = FORMATS[source.format].fields(source)
        if "id" not in fields or not fields.keys() & {"labels", "deleted"}:
            raise InputError(f"{source.file} {_NO_LABEL_COLUMNS}")
    return sources


def _source(place: Location, options: ReadOptions) -> Source:
    if place.is_folder():  # Only a Delta table is left whole by `find_files`.
        return open_table(place, options)
    return Source(place, _format_of(place, options), options)


def _format_of(file: Location, options: ReadOptions) -> str:
    # Looking for a binary file's text encoding is slow, and may find UTF-16, which would hide its signature.
    undecoded = head_bytes(file).decode("latin-1")
    for name in ("pdf", "parquet", "xlsx"):
        if options.format in (None, name) and FORMATS[name].recognises(undecoded):
            return name
    head = head_text(file, options.encoding)
    if not head.strip():
        raise InputError(f"{file} is empty, or starts with nothing but white space.")
    if options.format:
        return options.format
    for name, format_ in FORMATS.items():
        if format_.recognises(head):
            return name
    raise InputError(f"{file} is {wrong_kind(head, 'papers')}")
