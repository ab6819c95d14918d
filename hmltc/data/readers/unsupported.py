"""Files that are given as papers but are not read, so that a refusal can name them and say what to do."""

import re

from hmltc.data.readers.other_xml import TAXONOMY, what_xml

_NO_PAPERS = "{}, not an export of papers' records."
_SAVE_AS_TABLE = "{}. Save its table as Parquet or CSV."

# Each pattern is searched for in the start of the file. Binary data is given as Windows-1252.
_BINARY = (
    (
        r"\A\s*%PDF-",
        "a PDF. hmltc reads records with titles and abstracts: export those from your catalogue.",
    ),
    (r"\AÐÏ\x11à", "an old Excel or Word file (xls, doc), or a locked one. Save it as xlsx or CSV."),
    (r"\A(.PNG\n|ÿØÿ|GIF8[79]a|II\*\0|MM\0\*)", _NO_PAPERS.format("an image")),
    (r"\ASQLite format 3", "a SQLite database, as Zotero and EndNote keep. Export its papers as RIS or CSV."),
    (r"\A\0\x01\0\0Standard (Jet|ACE) DB", "an Access database. Export its papers as xlsx or CSV."),
    (
        r"\A(7z¼¯|Rar!\x1a|(?s:.{240,257})ustar[ \0])",
        "an archive (tar, 7z or rar). Unpack it, and give its folder.",
    ),
    (r'\A(\x04"M\x18|\]\0\0|\x1f[\x9d\ufffd])', "compressed with LZ4, LZMA or compress. Unpack it first."),
    (r"\A(ARROW1\0|FEA1\0)", _SAVE_AS_TABLE.format("an Arrow or Feather file")),
    (r"\AObj\x01", _SAVE_AS_TABLE.format("an Avro file")),
    (r"\AORC[\0-\x1f]", _SAVE_AS_TABLE.format("an ORC file")),
    (r"\A.HDF\n", _SAVE_AS_TABLE.format("an HDF5 file")),
    (r"\A€[\x02-\x05]", _SAVE_AS_TABLE.format("a Python pickle, which is never loaded")),
    (r"\A(RD[XA]\d\n|X\n\0\0\0[\x02\x03])", _SAVE_AS_TABLE.format("R's data (RData or rds)")),
    (r"\A(\$FL[23]@|<stata_dta>)", _SAVE_AS_TABLE.format("an SPSS or Stata file")),
    (
        r"\A(?:[^\0]*+\0){4}",
        "binary data of no known format. If it is text, name its encoding with --encoding.",
    ),
)
_TEXT = (
    (r"\Aversion https://git-lfs", "a Git LFS pointer, not the data. Fetch the file with: git lfs pull"),
    (r"\A\{\\rtf", "an RTF document. Export the records again as RIS, or as plain text with tags."),
    (r"(?i)\A\s*+(<\?xml[^>]*>\s*+)?<(!doctype html|html\b)", _NO_PAPERS.format("a web page")),
    (r"\A(?:\s*+(?:%|\\\w).*\n)*?\s*+\\documentclass\b", _NO_PAPERS.format("a LaTeX document")),
    (r"\A\s*+```\w*\n\s*+[\[{]", "JSON inside a Markdown code fence. Remove the lines of backticks."),
    (
        r'\A(\s*+(//|#|/\*).*\n)++[\s\[]*+\{\s*+"',
        "JSON after a comment, which JSON does not allow. Remove it.",
    ),
    (r"\A\s*+(?:#.*\n\s*+)*+(?:@prefix|@base|PREFIX |BASE <)", TAXONOMY.format("RDF")),
    (r"\A\s*+<[a-z]+:[^\s>]+> +<[a-z]+:", TAXONOMY.format("RDF")),
    (r'(?s)\A\s*+(?:<|[\[{\s]*+"@).*skos/core#', TAXONOMY.format("SKOS")),
    (r"\A\s*+<[a-z]+:[^\s>]+>\t", TAXONOMY.format("an Annif vocabulary")),
    (r"\A\s*+format-version: |(?m:^\[Term\]\nid: )", TAXONOMY.format("OBO")),
    (r"\A\s*+(?:#.*\n\s*+)*+[\w-]+:[^:\n]+:[\w,-]+:[01]\n", TAXONOMY.format("EPrints' subjects")),
    (r"\A\s*+\*NEWRECORD\n", TAXONOMY.format("MeSH in ASCII")),
    (
        r"\A\s*+=LDR  ",
        "MARC in MarcEdit's text form (mrk). Compile it to binary MARC or MARCXML with MarcEdit.",
    ),
    (r"\A\d{9} (FMT|LDR)   L ", "MARC in Aleph's sequential form. Export it as binary MARC or MARCXML."),
    (
        r'\A[\s\[]*+\{\s*+"leader"\s*+:',
        "MARC in JSON. Convert it to binary MARC or MARCXML, as pymarc and MarcEdit can.",
    ),
    (r"(?m)\A(?:.*\n){0,5}RT [A-Z][\w ,]+\n[A-Z][A-Z\d] ", "RefWorks' tagged text. Export it again as RIS."),
    (r"\AScopus\s*+EXPORT DATE:", "Scopus's plain text export. Export it again as CSV, RIS or BibTeX."),
    (
        r"(?s)\A\s*+1[.:] .{0,8000}?\bPMID: \d",
        "PubMed's summary or abstract text. Save it again in the format PubMed.",
    ),
    (r"\A\s*+(---\n)?(references:\n\s*)?- +\w+:\s", "YAML. Convert it to JSON."),
    (r"\A\s*+(-- .*\n\s*+)*+(CREATE TABLE|INSERT INTO|DROP TABLE) ", "an SQL dump. Export the table as CSV."),
)
_STARTS_WITH_EMPHASIS = re.compile(r"\s*<(b|i|u|em|strong|sub|sup)>")  # text with markup, and not XML


def what_else(head: str) -> str | None:
    """What a file that starts like this is, as the end of a sentence. None if it may be a table."""
    for pattern, kind in (*_BINARY, *_TEXT):
        if re.search(pattern, head):
            return kind
    return None if _STARTS_WITH_EMPHASIS.match(head) else what_xml(head)
