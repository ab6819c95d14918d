import pyarrow as pa
import pytest

from hmltc.papers import Papers, rebatch
from hmltc.text.clean import MAX_CHARACTERS, clean_text


@pytest.mark.parametrize(
    ("raw", "plain"),
    [
        ("  two\n  lines ", "two lines"),
        ("<jats:p/>", ""),
        ("<jats:p>One.</jats:p><jats:p>Two.</jats:p>", "One. Two."),
        ("H<sub>2</sub>O in <i class='x'>vivo</i>", "H2O in vivo"),
        ("n<5 and k>2", "n<5 and k>2"),
        ("if a<b and c>d", "if a<b and c>d"),
        ("R&D &amp; more &lt;i&gt;x&lt;/i&gt;", "R&D & more x"),
        ("[No abstract available]", ""),
        (
            "No abstract available in any archive was complete",
            "No abstract available in any archive was complete",
        ),
        ("e\u0301tude\u00a0un", "\u00e9tude un"),
    ],
)
def test_cleaning(raw, plain):
    assert clean_text(pa.array(["untouched", raw])).to_pylist() == ["untouched", plain]


def test_long_text_is_cut_by_characters():
    assert len(clean_text(pa.array(["é" * (MAX_CHARACTERS + 5)]))[0].as_py()) == MAX_CHARACTERS


def test_keywords_stay_with_their_papers_in_a_slice():
    rows = [
        {"id": str(n), "keywords": keywords}
        for n, keywords in enumerate([["x"], None, [" ", "y", None], ["z"]])
    ]
    raw = pa.Table.from_pylist(rows).slice(1)
    assert Papers.cleaned(raw).keywords.to_pylist() == [[], ["y"], ["z"]]


def test_text_keys_ignore_case_and_spacing():
    texts = [("A Title", "Some text."), ("a title.", "some  text"), ("A Title", "Other text.")]
    first, second, third = Papers.from_dicts({"title": t, "abstract": a} for t, a in texts).text_keys()
    assert first == second != third


def test_rebatch_keeps_order():
    papers = Papers.from_dicts({"id": str(n)} for n in range(10))
    assert [batch.ids.to_pylist() for batch in rebatch(papers.batches(3), 4)] == [
        list("0123"),
        list("4567"),
        list("89"),
    ]
