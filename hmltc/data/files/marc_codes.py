"""What a MARC record's coded data say: its key, the scheme of a subject, and who made a field."""

import re
from string import ascii_lowercase
from typing import NamedTuple

import pymarc
from pymarc import Field

Link = tuple[int, str]  # the number and the type of a $8

ID_FIELDS = ("001", "035$a", "999$c")  # best first
CLASSIFICATIONS = {"050": "lcc", "060": "nlm", "080": "udc", "082": "ddc", "083": "ddc"}

THESAURI = {"0": "lcsh", "1": "cyac", "2": "mesh", "3": "nal", "5": "cash", "6": "rvm"}  # by 2nd indicator
_FIELD_LINK = re.compile(r"\s*(\d+)(?:\.\d+)?(?:\\(\w))?")


class MarcKey(NamedTuple):
    id: str  # empty if the record has none
    agency: str = ""  # the 003, if the id is the 001: a control number is unique only among one agency's

    @property
    def qualified(self) -> str:
        """`(DLC)123`, as 035 writes it. This is the paper's id if another agency's record has its number too."""
        return f"({self.agency}){self.id}" if self.agency else self.id


def marc_key(record: pymarc.Record, name: str | None = None) -> MarcKey:
    """A record's id as the readers give it. `name` is the user's `--field id=`, such as `999$c`."""
    for each in [name.strip()] if name else ID_FIELDS:
        tag = each[:3]
        fields = record.get_fields(tag)
        if not name and tag == "999" and not is_koha_number(fields):
            continue
        if id_ := _first_text(fields, each[3:].removeprefix("$")):
            return MarcKey(id_, _first_text(record.get_fields("003"), "") if tag == "001" else "")
    return MarcKey("")


def is_koha_number(fields: list[Field]) -> bool:
    """Koha's one 999 holds the record's number. Other systems use that tag for items, with $c for a copy's number."""
    return len(fields) == 1 and {code for code, _ in fields[0].subfields} <= {"c", "d"}


def _first_text(fields: list[Field], codes: str) -> str:
    texts = []
    for field in fields:
        parts = [value for code, value in field.subfields if code and code in (codes or ascii_lowercase)]
        if field.control_field:
            texts.append(field.data or "")
        elif len(codes) == 1:
            texts += parts
        else:
            texts.append(" ".join(map(str.strip, parts)))
    return next(filter(None, map(str.strip, texts)), "")


def subject_scheme(field: Field, tag: str | None = None) -> str:
    """The code of a subject's or a class number's scheme, such as `lcsh` or `ddc`. Empty if the field does not say.

    For an 880, give the `tag` that it stands for.
    """
    tag = tag or field.tag
    if tag in CLASSIFICATIONS:  # Their $2 is an edition.
        return CLASSIFICATIONS[tag]
    if tag.startswith("6") and tag not in ("653", "689") and field.indicator2 in THESAURI:
        return THESAURI[field.indicator2]
    source = (field.get("2") or "").strip(" .").lower().partition("/")[0]  # yso/fin is yso, in Finnish.
    is_gnd = tag == "689" or any(identifier.startswith("(DE-588)") for identifier in field.get_subfields("0"))
    return source or ("gnd" if is_gnd else "")


def field_links(field: Field) -> set[Link]:
    """Each $8 as its number and type. Numbers are reused between types, and p is provenance."""
    found = map(_FIELD_LINK.match, field.get_subfields("8"))
    return {(int(link[1][:9]), link[2] or "p") for link in found if link}


def machine_links(record: pymarc.Record) -> set[Link]:
    """The links of the fields that an 883 marks as machine-made."""
    return {link for field in record.get_fields("883") if _says_machine(field) for link in field_links(field)}


def hmltc_links(record: pymarc.Record) -> set[Link]:
    """The links of the fields that hmltc wrote, reviewers' corrections included."""
    own = (field for field in record.get_fields("883") if (field.get("a") or "").split()[:1] == ["hmltc"])
    return {link for field in own for link in field_links(field)}


def _says_machine(provenance: Field) -> bool:
    """The first indicator: 0 is fully and 1 partly machine-made, 2 is not, and blank does not say."""
    if provenance.indicator1 in ("0", "1", "2"):
        return provenance.indicator1 != "2"
    return bool(provenance.get_subfields("a", "c"))  # a process, or a confidence
