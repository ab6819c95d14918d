"""A topic as a subject field, coded as cataloguers code it, and the comparison of two such fields."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from pymarc import Field, Indicators, Subfield

from hmltc.data.files.marc import heading
from hmltc.data.files.marc_codes import THESAURI, subject_scheme
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.identifiers import local_part, spellings
from hmltc.data.taxonomy.names import folded
from hmltc.data.taxonomy.subject_headings import CLASS_NUMBER, subject_heading

log = logging.getLogger(__name__)

LOCAL_SCHEME = "local"
CLASS_TAGS = ("082", "084")

# Codes from the Library of Congress's list of subject sources, with the namespace of each one's URIs.
_NAMESPACES = {
    "agrovoc": "http://aims.fao.org/aos/agrovoc/",
    "fast": "http://id.worldcat.org/fast/",
    "gnd": "https://d-nb.info/gnd/",
    "lcgft": "http://id.loc.gov/authorities/genreForms/",
    "lcsh": "http://id.loc.gov/authorities/subjects/",
    "mesh": "http://id.nlm.nih.gov/mesh/",
    "stw": "http://zbw.eu/stw/descriptor/",
    "yso": "http://www.yso.fi/onto/yso/",
}
_LC_NAMES = "id.loc.gov/authorities/names/"  # As subjects, these are coded as LCSH.
# Tables of these vocabularies have bare numbers, which show by their form whose they are.
_BARE_IDS = {"mesh": re.compile(r"D\d{6}(\d{3})?"), "lcsh": re.compile(r"sh\d{8}(\d{2})?")}
_INDICATORS = {scheme: indicator for indicator, scheme in THESAURI.items()}
_SOURCE_IN_SUBFIELD_2 = "7"
_WEB_URI = re.compile(r"https?://\S+", re.IGNORECASE)
_OTHER_URI = re.compile(r"(urn|info):\S+", re.IGNORECASE)
_CONTROLS = re.compile("[\x00-\x1f\x7f\ufffe\uffff]+")
_PUNCTUATION = re.compile(r"""[-.,;:()<>\[\]/'"\s]+""")
_SAMPLED_TOPICS = 1000
_NO_URI = "Topics such as %.60r have no URI, so they get no $0. See --uri-prefix."
_NO_SCHEME = "The vocabulary of topics such as %.60r is not known, so $2 is local. Name it with --scheme."


@dataclass(frozen=True)
class CodedSubject:
    field: Field  # without the $8 that links it to its provenance
    scheme: str
    marks: frozenset[tuple[str, str]]  # see `marks_of`


class SubjectCoder:
    """Codes the topics of one taxonomy.

    `scheme` is a source code such as `gnd`, `yso/fin` or `ddc/23`, or a second indicator. Without it, each topic's
    identifiers tell its vocabulary. With `warns`, the first subject that lacks a URI or a vocabulary is logged.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        scheme: str | None = None,
        uri_prefix: str | None = None,
        agency: str | None = None,
        *,
        warns: bool = False,
    ) -> None:
        self.taxonomy = taxonomy
        self.agency = agency
        self._scheme = scheme and THESAURI.get(scheme, scheme)
        self._uri_prefix = uri_prefix
        self._subjects: dict[str, CodedSubject] = {}
        self._unsaid = {_NO_URI, _NO_SCHEME} if warns else set()

    def subject(self, id_: str) -> CodedSubject:
        if id_ not in self._subjects:
            self._subjects[id_] = self._code(self.taxonomy[id_])
            self._warn(id_, self._subjects[id_])
        return self._subjects[id_]

    @cached_property
    def schemes(self) -> frozenset[str]:
        """The vocabularies that the topics are from. A few topics of the library's own do not count as one."""
        step = max(1, len(self.taxonomy) // _SAMPLED_TOPICS)
        sample = map(self.taxonomy.topic_at, range(0, len(self.taxonomy), step))
        found = frozenset(self._code(topic).scheme for topic in sample)
        return found - {LOCAL_SCHEME} or found

    def scheme_by_name(self, field: Field) -> str | None:
        """The scheme of the topic that has this field's heading for its name, if there is one."""
        id_ = self._ids_by_name.get(comparable(heading(field.subfields)))
        return None if id_ is None else self._code(self.taxonomy[id_]).scheme

    def is_subdivided(self, field: Field) -> bool:
        """Whether the field is a topic's with subfields added, as a cataloguer adds `$x History`."""
        parts = [subfield for subfield in field.subfields if subfield.code.isalpha()]
        if len(parts) < 2 or field.tag in CLASS_TAGS:
            return False
        for length in range(len(parts), 0, -1):
            if id_ := self._ids_by_name.get(comparable(heading(parts[:length]))):
                coded = self._code(self.taxonomy[id_]).field
                has_more = len(parts) > sum(code.isalpha() for code, _ in coded.subfields)
                return length < len(parts) and has_more and coded.get("0") == field.get("0")
        return False

    @cached_property
    def _ids_by_name(self) -> dict[str, str]:
        names = map(comparable, self.taxonomy.name_array.to_pylist())
        return dict(zip(names, self.taxonomy.ids, strict=True))

    def _warn(self, id_: str, subject: CodedSubject) -> None:
        lacks = {
            _NO_URI: subject.field.tag not in CLASS_TAGS and subject.field.get("0") is None,
            _NO_SCHEME: subject.scheme == LOCAL_SCHEME and not self._scheme,
        }
        for message, is_lacking in lacks.items():
            if is_lacking and message in self._unsaid:
                self._unsaid.remove(message)
                log.warning(message, id_)

    def _code(self, topic: Topic) -> CodedSubject:
        uri = self._uri(topic)
        source = self._scheme or _scheme_of(uri)
        vocabulary, _, edition = (source or "").partition("/")
        coded = subject_heading(topic, vocabulary or None, self._tops(topic) if vocabulary == "mesh" else ())
        subfields = list(coded.subfields)
        if coded.tag == "082":
            second_indicator = "4"  # assigned by an agency other than the Library of Congress
            subfields += [("q", self.agency or ""), ("2", edition)]
        elif coded.kind == CLASS_NUMBER:
            second_indicator = " "
            if "2" not in dict(subfields):
                subfields.append(("2", LOCAL_SCHEME))
        else:
            source = source or LOCAL_SCHEME
            second_indicator = source if source.isdigit() else _INDICATORS.get(source, _SOURCE_IN_SUBFIELD_2)
            subfields.append(("0", self._authority(topic, uri)))
            if second_indicator == _SOURCE_IN_SUBFIELD_2:
                subfields.append(("2", source))
        cleaned = [Subfield(code, clean(text)) for code, text in subfields if clean(text)]
        if not cleaned or cleaned[0].code != subfields[0][0]:
            cleaned.insert(0, Subfield("a", clean(topic.id)))
        field = Field(coded.tag, Indicators(coded.first_indicator, second_indicator), cleaned)
        scheme = subject_scheme(field)
        identifiers = _identifier_marks([topic.id, *topic.other_ids], scheme)
        return CodedSubject(field, scheme, frozenset(marks_of(field) | identifiers))

    def _tops(self, topic: Topic) -> list[str]:
        if not topic.parents:
            return [topic.id]
        return [top for parent in topic.parents for top in self._tops(self.taxonomy[parent])]

    def _uri(self, topic: Topic) -> str | None:
        """The topic's HTTP URI, whether it has one or its id shows how to make one."""
        if uri := next(filter(_WEB_URI.fullmatch, (topic.id, *topic.other_ids)), None):
            return uri
        vocabulary, number = self._split_id(topic.id)
        is_uri_prefix = self._uri_prefix and not self._uri_prefix.startswith("(")
        prefix = self._uri_prefix if is_uri_prefix else _NAMESPACES.get(vocabulary)
        return prefix and prefix + quote(number, safe="/:")

    def _split_id(self, id_: str) -> tuple[str, str]:
        """`gnd:4047704-6` as its vocabulary and its number. The vocabulary is empty if the id shows none."""
        prefix, colon, number = id_.partition(":")
        if colon and prefix.lower() in _NAMESPACES:
            return prefix.lower(), number
        for vocabulary, pattern in _BARE_IDS.items():
            if pattern.fullmatch(id_) and self._scheme in (None, vocabulary):
                return vocabulary, id_
        return "", id_

    def _authority(self, topic: Topic, uri: str | None) -> str:
        """The value of $0: an HTTP URI as it is, and any other identifier after its source in brackets."""
        if self._uri_prefix and self._uri_prefix.startswith("("):
            if uri and self._uri_prefix + local_part(uri) in spellings(uri):
                return self._uri_prefix + local_part(uri)
            if uri not in (topic.id, *topic.other_ids):
                return self._uri_prefix + self._split_id(topic.id)[1]
        other_uri = next(filter(_OTHER_URI.fullmatch, (topic.id, *topic.other_ids)), None)
        return uri or (f"(uri){other_uri}" if other_uri else "")


def _scheme_of(uri: str | None) -> str | None:
    """Publishers' URIs are met with both http and https, so the protocol is not compared."""
    address = (uri or "").partition("://")[2]
    for code, namespace in _NAMESPACES.items():
        if address.startswith(namespace.partition("://")[2]):
            return code
    return "lcsh" if address.startswith(_LC_NAMES) else None


def clean(text: str) -> str:
    """MARC has no control characters, and XML cannot hold most of them."""
    return unicodedata.normalize("NFC", _CONTROLS.sub(" ", text).strip())


def is_subject(field: Field) -> bool:
    """Whether it is a subject heading or a class number. 653 holds only keywords."""
    return field.tag in CLASS_TAGS or (field.tag.startswith("6") and field.tag != "653")


def comparable(text: str) -> str:
    """A heading without what systems and cataloguers vary: its case, punctuation and Unicode form."""
    return _PUNCTUATION.sub(" ", folded(text)).strip()


def marks_of(field: Field) -> set[tuple[str, str]]:
    """What identifies a subject field's heading. Two fields repeat each other if they share a mark."""
    scheme = subject_scheme(field)
    if field.tag in CLASS_TAGS:
        # In a Dewey number, / and ' show where a library may shorten it.
        return {(scheme, re.sub(r"[/'\s]", "", number)) for number in field.get_subfields("a")}
    texts = [heading(field.subfields)]
    if scheme == "mesh":  # A descriptor with a qualifier stands in place of the bare descriptor.
        texts += field.get_subfields("a")
    text_marks = {("text", comparable(text)) for text in texts}
    return text_marks | _identifier_marks(field.get_subfields("0", "1"), scheme)


def _identifier_marks(identifiers: list[str], scheme: str) -> set[tuple[str, str]]:
    """A bare number means something only within its scheme."""
    marks = set()
    for written in identifiers:
        identifier = written.strip(" .").removeprefix("(uri)").strip()
        spelling = spellings(identifier)[0]
        if ":" in spelling or spelling.startswith("("):
            marks.add(("id", spelling))
        if identifier and (local_part(identifier) == spelling or len(spellings(identifier)) > 1):
            marks.add((scheme, local_part(identifier)))
    return marks
