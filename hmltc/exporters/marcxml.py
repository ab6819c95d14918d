"""MARC 21 bibliographic records in MARCXML, to be merged into a catalogue's own by their control numbers.

A record holds only the control number (001), a subject (650) for each direct topic, and the provenance
(883) of each subject that the model gave.
"""

import re
from datetime import datetime
from functools import partial
from urllib.parse import quote
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.taxonomy import Topic
from hmltc.exporters.base import Exporter, Names
from hmltc.exporters.lists import map_distinct
from hmltc.exporters.rows import Rows
from hmltc.exporters.texts import concat

# Position 05 is always c (revised). With d (deleted), a paper that left the index would take the library's
# own record with it. 09 is a (Unicode), and 17 and 18 are u (unknown level and form of description).
_LEADER = "00000cam a2200000uu 4500"
_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="http://www.loc.gov/MARC21/slim">\n'
_FIELD_END = "</datafield>\n"

# XML 1.0 cannot hold these even as references, apart from tabs and line breaks, which MARC forbids.
_FORBIDDEN = "[\x00-\x1f\ufffe\uffff]"

# Codes from the Library of Congress's list of subject sources, with the namespace of each one's URIs.
_NAMESPACES = {
    "agrovoc": "http://aims.fao.org/aos/agrovoc/",
    "fast": "http://id.worldcat.org/fast/",
    "gnd": "https://d-nb.info/gnd/",
    "lcsh": "http://id.loc.gov/authorities/subjects/",
    "mesh": "http://id.nlm.nih.gov/mesh/",
    "stw": "http://zbw.eu/stw/descriptor/",
    "yso": "http://www.yso.fi/onto/yso/",
}
_LOCAL_SCHEME = "local"
_WEB_URI = re.compile(r"https?://(\S+)", re.IGNORECASE)
_OTHER_URI = re.compile(r"(urn|info):\S+", re.IGNORECASE)


def _render(rows: Rows, names: Names) -> pa.StringArray:
    topics = rows.direct
    by_model = pc.invert(rows["corrected"].take(topics.papers))
    links = _subfield("8", concat(pa.array(topics.positions + 1).cast(pa.string()), "\\p"))
    subjects = concat(
        _subject_start(rows.context.options.scheme),
        pc.if_else(by_model, links, ""),
        topics.per_topic(partial(_subject_end, rows)),
    )
    provenance = pc.if_else(by_model, _provenance(rows, links), "")
    return concat(
        f"<record>\n  <leader>{_LEADER}</leader>\n",
        concat('  <controlfield tag="001">', _escaped(rows["id"]), "</controlfield>\n"),
        topics.per_paper(subjects, ""),
        topics.per_paper(provenance, ""),
        "</record>\n",
    )


def _subject_start(scheme: str | None) -> str:
    """Second indicator 7 means that $2 names the vocabulary. Those from 0 to 6 name one themselves."""
    indicator = scheme if scheme and scheme.isdigit() else "7"
    return f'  <datafield tag="650" ind1=" " ind2="{indicator}">'


def _subject_end(rows: Rows, id_: str) -> str:
    context = rows.context
    topic = rows.taxonomy[id_]
    authority = _authority(topic, context.options.uri_prefix)
    if authority is None:
        context.warn_once("Topics such as %.60r have no URI, so they get no $0. See --uri-prefix.", id_)
    scheme = context.options.scheme or _scheme_of(authority)
    if scheme is None:
        context.warn_once(
            "The vocabulary of topics such as %.60r is not known, so $2 is local. Name it with --scheme.", id_
        )
        scheme = _LOCAL_SCHEME
    values = {"a": _text(topic.name) or _text(id_), "0": _text(authority or ""), "2": scheme}
    if scheme.isdigit():
        del values["2"]
    subfields = (f'<subfield code="{code}">{value}</subfield>' for code, value in values.items() if value)
    return "".join(subfields) + _FIELD_END


def _authority(topic: Topic, uri_prefix: str | None) -> str | None:
    """The value of $0: an HTTP URI as it is, and any other identifier after its source in brackets."""
    identifiers = (topic.id, *topic.other_ids)
    if uri := next(filter(_WEB_URI.fullmatch, identifiers), None):
        return uri
    code, colon, number = topic.id.partition(":")
    namespace = _NAMESPACES.get(code.lower()) if colon else None
    local_id = number if namespace else topic.id
    if prefix := uri_prefix or namespace:
        return prefix + (local_id if prefix.startswith("(") else quote(local_id, safe="/:"))
    if uri := next(filter(_OTHER_URI.fullmatch, identifiers), None):
        return f"(uri){uri}"
    return None


def _scheme_of(authority: str | None) -> str | None:
    """Publishers' URIs are met with both http and https, so the protocol is not compared."""
    address = (authority or "").partition("://")[2]
    for code, namespace in _NAMESPACES.items():
        if address.startswith(namespace.partition("://")[2]):
            return code
    return None


def _provenance(rows: Rows, links: pa.StringArray) -> pa.StringArray:
    """First indicator 0 means fully machine-generated."""
    topics = rows.direct
    models = rows["model"].take(topics.papers)
    created = datetime.fromisoformat(rows.context.version.manifest["created"])
    agency = rows.context.options.agency
    return concat(
        '  <datafield tag="883" ind1="0" ind2=" ">',
        links,
        _subfield("a", concat("hmltc ", map_distinct(_text, models))),
        _subfield("c", topics.scores),
        _subfield("d", f"{created:%Y%m%d}"),
        _subfield("q", agency) if agency else "",
        _FIELD_END,
    )


def _subfield(code: str, values: "pa.StringArray | str") -> pa.StringArray:
    return concat(f'<subfield code="{code}">', values, "</subfield>")


def _text(text: str) -> str:
    return escape(re.sub(f"{_FORBIDDEN}+", " ", text).strip())


def _escaped(texts: pa.StringArray) -> pa.StringArray:
    for character in "&<>":
        texts = pc.replace_substring(texts, character, escape(character))
    return texts


def _unfit_ids(ids: pa.StringArray) -> pa.BooleanArray:
    """An id that was altered to fit could match the wrong record."""
    return pc.match_substring_regex(ids, _FORBIDDEN)


MARCXML = Exporter(
    _render,
    head=lambda names: _HEAD,
    tail="</collection>\n",
    updates=True,
    unfit_ids=_unfit_ids,
    options=("direct_only", "familiar_only", "scheme", "uri_prefix", "agency"),
)
