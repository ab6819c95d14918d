"""Files that are given as papers by mistake, so that a refusal can say what they are."""

import re

_TAXONOMY = (
    "a taxonomy ({}), not a file of papers. Give it as --taxonomy, or see it with: hmltc taxonomy FILE"
)
_EXPORT = "{}, not an export of papers' records."
_KINDS = (
    (
        r"\A\s*%PDF-",
        "a PDF. hmltc reads records with titles and abstracts: export those from your catalogue.",
    ),
    (r"\AÐÏ\x11à", "an old Excel or Word file (xls, doc), or a locked one. Save it as xlsx or CSV."),
    (r"\A(.PNG\n|ÿØÿ|GIF8[79]a)", _EXPORT.format("an image")),
    (r"\ASQLite format 3", "a SQLite database. Export its papers as CSV."),
    (
        r"\A(7z¼¯|Rar!\x1a|(?s:.{240,257})ustar[ \0])",
        "an archive (tar, 7z or rar). Unpack it, and give its folder.",
    ),
    (r"\A\d{5}[acdnp][a-z][a-z ]{2}[a ]22\d{5}", "binary MARC (ISO 2709). Convert it to MARCXML."),
    (
        r"\A(?:[^\0]*+\0){4}",
        "binary data of no known format. If it is text, name its encoding with --encoding.",
    ),
    (r"\Aversion https://git-lfs", "a Git LFS pointer, not the data. Fetch the file with: git lfs pull"),
    (r"\A\{\\rtf", _EXPORT.format("an RTF document")),
    (r"(?i)\A\s*+(<\?xml[^>]*>\s*+)?<(!doctype html|html\b)", _EXPORT.format("a web page")),
    (r"\A(?:\s*+(?:%|\\\w).*\n)*?\s*+\\documentclass\b", _EXPORT.format("a LaTeX document")),
    (r"\A\s*+(?:#.*\n\s*+)*+(?:@prefix|@base|PREFIX |BASE <)", _TAXONOMY.format("RDF")),
    (r"\A\s*+<[a-z]+:[^\s>]+> +<[a-z]+:", _TAXONOMY.format("RDF")),
    (r'(?s)\A\s*+(?:<|[\[{\s]*+"@).*skos/core#', _TAXONOMY.format("SKOS")),
    (r"\A\s*+<[a-z]+:[^\s>]+>\t", _TAXONOMY.format("an Annif vocabulary")),
    (
        r"\A\s*+<(\?xml|!DOCTYPE|!--|[\w:.-]+[\s>])",
        "XML of a kind that hmltc does not read. It reads PubMed, MARCXML and OAI-PMH.",
    ),
)


def what_else(head: str) -> str | None:
    """What a file that starts like this is, as the end of a sentence."""
    return next((kind for pattern, kind in _KINDS if re.search(pattern, head)), None)
