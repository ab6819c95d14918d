"""How people write the names, paths and URIs of topics."""

import re
import unicodedata
from collections.abc import Sequence

DSPACE_SEPARATOR = "::"
# In the order in which they are tried: those that hold another, or that names seldom hold, come first.
PATH_SEPARATORS = (
    "-->", "->", "→", "»", "›", ">>", " > ", DSPACE_SEPARATOR, "~", ">", " / ", " -- ", "--", "|", "\\", "/",
)  # fmt: skip
ACM_ROOT = "CCS"  # ACM's paths start with the scheme's own name.
URI_PATTERN = r"(?:[a-z][a-z0-9+.-]{0,20}://|urn:|info:)\S+"
_URI = re.compile(URI_PATTERN, re.IGNORECASE)
_SUBDIVISION_MARK = re.compile("--(?!>)")
# Only these count as qualifiers, since `Input/output` is no heading Input.
_MESH_QUALIFIERS = frozenset(
    """abnormalities, administration & dosage, adverse effects, agonists, analogs & derivatives, analysis,
    anatomy & histology, antagonists & inhibitors, biosynthesis, blood, blood supply, cerebrospinal fluid,
    chemical synthesis, chemically induced, chemistry, classification, complications, congenital, contraindications,
    cytology, deficiency, diagnosis, diagnostic imaging, diagnostic use, diet therapy, drug effects, drug therapy,
    economics, education, embryology, enzymology, epidemiology, ethics, ethnology, etiology, genetics,
    growth & development, history, immunology, injuries, innervation, instrumentation, isolation & purification,
    legislation & jurisprudence, manpower, metabolism, methods, microbiology, mortality, nursing,
    organization & administration, parasitology, pathogenicity, pathology, pharmacokinetics, pharmacology,
    physiology, physiopathology, poisoning, prevention & control, psychology, radiation effects, radiography,
    radionuclide imaging, radiotherapy, rehabilitation, secondary, secretion, standards, statistics & numerical data,
    supply & distribution, surgery, therapeutic use, therapy, toxicity, transmission, transplantation, trends,
    ultrasonography, ultrastructure, urine, utilization, veterinary, virology""".replace("\n    ", " ").split(
        ", "
    )
)
_QUALIFIER_ID = re.compile(r"Q\d{6,9}")
_OVID_QUALIFIERS = re.compile(r"/[a-z]{2}(?:, [a-z]{2})* \[[^\[\]]+\]\Z")  # as in `/dt [Drug Therapy]`
_NOT_A_NAME = re.compile(
    r"\A(?:[a-z_][\w-]*: |[A-Z][A-Z0-9]{1,3} +- |\[\w+\]\Z|[-*] |\.\.?\Z)"  # key and value, tag, section, bullet
    r"|[{}:]\Z|\$[({]|\w ?= ?\S|</\w|\w\(\)|[\0-\x08]"  # code and markup
    r"|(?:\S++\s++){30}"  # prose
)
_MAX_SHARE_OF_OTHER_LINES = 0.2
_PLAIN_PUNCTUATION = str.maketrans("‐‑–—‘’“”", "----''\"\"")


def is_uri(text: str) -> bool:
    return bool(_URI.fullmatch(text))


def bare(text: str) -> str:
    """A URI without its angle brackets."""
    return text[1:-1] if text[:1] == "<" and text[-1:] == ">" and ">" not in text[:-1] else text


def clean_cell(cell: str) -> str:
    """A cell with one spelling for each accent and space. The fence of a pasted code block counts as blank."""
    return "" if cell.startswith("```") else unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()


def are_names(texts: Sequence[str]) -> bool:
    """Whether these could be the names of topics. Any text at all could be taken for a list of them."""
    others = sum(bool(_NOT_A_NAME.search(text[:400])) for text in texts)
    return others <= _MAX_SHARE_OF_OTHER_LINES * len(texts)


def one_line(text: str) -> str:
    return " ".join(clean_cell(text).split())


def folded(name: str) -> str:
    """A name without its case, spacing and typographic punctuation, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(_PLAIN_PUNCTUATION).casefold().split())


def subdivisions(heading: str) -> list[str]:
    """The main term of a subject heading and its subdivisions, as in `Physics -- History`."""
    return [part.strip() for part in _SUBDIVISION_MARK.split(heading)]


def split_mesh_heading(label: str) -> tuple[str, list[str]]:
    """The descriptor and the qualifiers of `*Hypertension/drug therapy`. A star marks a major topic."""
    parts = _OVID_QUALIFIERS.sub("", label).removeprefix("exp ").split("/")
    qualifiers = []
    while len(parts) > 1:
        last = parts[-1].strip(" *.")
        if (
            last
            and last.lower().replace(" and ", " & ") not in _MESH_QUALIFIERS
            and not _QUALIFIER_ID.fullmatch(last)
        ):
            break
        qualifiers.append(last)
        parts.pop()
    return "/".join(parts).strip(" *"), qualifiers


def split_path(path: str, separator: str) -> list[str]:
    return [name for name in map(str.strip, path.split(separator)) if name]


def path_separator(lines: Sequence[str], share: float = 1 / 3) -> str | None:
    """The mark that parts the names, if more than this share of the lines are paths."""
    lines = [line for line in lines if "://" not in line]
    for separator in PATH_SEPARATORS:
        if sum(separator in line for line in lines) > share * len(lines):
            is_spaced = separator != " > " or all(" > " in line for line in lines if ">" in line)
            return separator if is_spaced else ">"
    return None
