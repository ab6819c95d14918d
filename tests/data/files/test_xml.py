import gzip
import tracemalloc
from xml.etree import ElementTree

import pytest

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.xml import read_elements

LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
WIDE = f'<!DOCTYPE r [<!ENTITY e "{"x" * 50_000}">]>'
PAST_LIMITS = {
    "nested entities": (lambda: f"<!DOCTYPE r [{LAUGHS}]><r>&e12;</r>", "1 MB"),
    "entities in a default": (lambda: f'<!DOCTYPE r [{LAUGHS}<!ATTLIST r a CDATA "&e12;">]><r/>', "1 MB"),
    "a repeated entity": (lambda: f"{WIDE}<r>{'&e;' * 30}</r>", "1 MB"),
    "a late attribute": (lambda: f'{WIDE}<r>{" " * 2**20}<a b="{"&e;" * 30}"/></r>', "1 MB"),
    "a cycle": (lambda: '<!DOCTYPE r [<!ENTITY a "&b;"><!ENTITY b "&a;">]><r>&a;</r>', "1 MB"),
    "depth": (lambda: "<r>" * 201 + "</r>" * 201, "200"),
    "long text": (lambda: f"<r>{'x' * (17 << 20)}</r>", "16 MB"),
}


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "a.xml").write_bytes(text.encode(encoding))
        return Location.of(tmp_path / "a.xml")

    return save


def records(file):
    return list(read_elements(file, lambda path: True))


def root_of(file):
    return records(file)[0][1]


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_a_limit_is_named_before_memory_is_spent(save, case):
    text, limit = PAST_LIMITS[case]
    file = save(text())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"limit of {limit}"):
            records(file)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


def test_the_deepest_allowed_nesting_loads(save):
    assert len(list(root_of(save("<r>" * 200 + "</r>" * 200)).iter())) == 200


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY x SYSTEM "{text}">]', 'SYSTEM "{dtd}"', '[<!ENTITY % p SYSTEM "{dtd}">%p;]']
)
def test_nothing_outside_the_file_is_read(save, tmp_path, doctype):
    (text := tmp_path / "outside.txt").write_text("words")
    (dtd := tmp_path / "outside.dtd").write_text('<!ENTITY x "words">')
    start = f"<!DOCTYPE r {doctype.format(text=text.as_uri(), dtd=dtd.as_uri())}>"
    assert root_of(save(f"{start}<r>own</r>")).text == "own"
    with pytest.raises(InputError, match=r"never read|only outside the file"):
        records(save(f"{start}<r>&x;</r>"))


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-8", "utf-16"])
def test_own_entities_are_expanded_whatever_the_encoding(save, encoding):
    text = """<?xml version="1.0" encoding="ISO-8859-2"?>
<!DOCTYPE r [<!ENTITY n "urn:x#">]><r xmlns:p="&n;" p:a="&quot;&#10;">Łódź &lt;<![CDATA[&]]>\x0c&n;</r>"""
    root = root_of(save(text, encoding))
    assert (root.attrib, root.text) == ({"{urn:x#}a": '"\n'}, "Łódź <& urn:x#")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<r>\n<a></r>", "line 2: not well-formed"),
        ("<r>\n<a>R&D</a></r>", "line 2: not well-formed"),
        ("<r>\n<a>Tid", "line 2: the XML is cut short"),
        ("<r>\n<a>&tide;</a></r>", "line 2: &tide; is defined only outside"),
        ('<!DOCTYPE r SYSTEM "r.dtd"><r>' + "<x:a/>" * 200 + "\n&tide;</r>", "line 2: &tide; is defined"),
        ("id,title\n1,Tides", "is not XML: it starts with 'id,title"),
        ('<r/>\n<?xml version="1.0"?><r/>', "line 2: text follows the end"),
        ("<r/>\n<r/>", "line 2: text follows the end"),
        ('<?xml version="1.0" encoding="hex"?><r/>', "declares the encoding hex"),
    ],
)
def test_faults_are_named(save, text, message):
    with pytest.raises(InputError, match=message):
        records(save(text))


def test_named_characters_need_no_dtd(save):
    file = save('<!DOCTYPE r PUBLIC "-//NLM//DTD JATS//EN" "jats.dtd"><r>&alpha;&ndash;&LT;&amp;</r>')
    assert records(file)[0][1].text == "α–<&"


def test_a_fault_is_found_after_many_undeclared_prefixes(save):
    with pytest.raises(InputError, match="line 501: not well-formed"):
        records(save("<r>" + "<dc:a/>\n" * 500 + "<a></b></r>"))


@pytest.mark.parametrize("record", ["<a>\n  <b>x</b>\n</a>\n", "<a><b>x</b></a>\n\n\n"])
def test_records_keep_their_lines_and_leave_memory(save, record):
    found = read_elements(save(f"<r>\n{record * 30_000}</r>"), lambda path: path[-1] == "a")
    lines = []
    for line, element in found:
        lines.append(line)
        if len(lines) % 1000 == 0:
            assert len(element.getparent()) < 5000
    assert lines == list(range(2, 90_002, 3))


def test_a_record_within_the_limit_is_read(save):
    assert len(records(save(f"<r>{'x' * (15 << 20)}</r>"))[0][1].text) == 15 << 20


def test_the_older_acm_file_loads(shared):
    path = shared / "data/taxonomies/acm-ccs-2012-older.xml.gz"
    expected = ElementTree.fromstring(gzip.decompress(path.read_bytes()))
    assert "".join(root_of(Location.of(path)).itertext()) == "".join(expected.itertext())
