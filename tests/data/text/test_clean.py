import pyarrow as pa
import pytest

from hmltc.data.papers import Papers, rebatch
from hmltc.data.text.clean import MAX_CHARACTERS, clean_text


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
        (r"Erd\H{o}s, Schr\"odinger, K{\"a}hler, Fran\c cois", "Erdős, Schrödinger, Kähler, François"),
        (r"Mart\'{\i}n, Mart\'\i n, So{\l}tan, Gau\ss{} and \v{S}", "Martín, Martín, Sołtan, Gauß and Š"),
        (r"5\% of \emph{$k$-means {\bf runs}} in {a, b}", "5% of $k$-means runs in {a, b}"),
        (r"\$5 for G\"odel, \$6 for R\&amp;D", "$5 for Gödel, $6 for R&D"),
        ("<jats:title>Abstract</jats:title><jats:p>It <!-- x -->is.</jats:p>", "It is."),
        ("$5 for <i>one</i>, $6 for two", "$5 for one, $6 for two"),
        ("It works. © 2020 Elsevier B.V. All rights reserved.", "It works."),
        ("It works. Copyright (c) 2004 John Wiley & Sons, Ltd.", "It works."),
        ("It works. (C) 2011 Elsevier Ltd.", "It works."),
        ("It works. Copyright: &copy; 2022 Roe et al. This is an open access article.", "It works."),
        ("It works. (PsycINFO Database Record (c) 2019 APA, all rights reserved)", "It works."),
        ("It works © 1989 IEEE", "It works"),
        ("© 2017 Elsevier B.V. It works.", "It works."),
        ("It works. © 2020 Elsevier B.V. All rights reserved. It also lasts.", "It works. It also lasts."),
        ("It works. © 2020 IEEE. We show how it lasts. © 2021 IEEE.", "It works. We show how it lasts."),
        (
            "We (a) ask and (b) answer. (c) 2010 Elsevier Ltd. All rights reserved.",
            "We (a) ask and (b) answer.",
        ),
        ("It works. © 2019 Wiley Periodicals, Inc. J Sea Res 12: 1-9, 2019.", "It works."),
        (
            "cats with toxo-\nplasmosis, or with toxo\xad\r\n plasmosis",
            "cats with toxoplasmosis, or with toxoplasmosis",
        ),
        ("a well-\nknown case of COVID-\n19 or X-\nrays", "a well-known case of COVID-19 or X-rays"),
        ("pre-\nand postnatal", "pre- and postnatal"),
        ("sea-ice is sea-\nice, and online is on-\nline", "sea-ice is sea-ice, and online is online"),
    ],
)
def test_cleaning(raw, plain):
    assert clean_text(pa.array(["untouched", raw])).to_pylist() == ["untouched", plain]


@pytest.mark.parametrize(
    "text",
    [
        r"Let $\"x + \v{a} < \textbf{b}\%$, $$\o$$, \(\'e\) and \[{\rm d}x\] hold",
        "The mean $<p>$ and $a<b>c$",
        r"\cite{a} shows \omega, \lambda and \beta in {0, 1}",
        "Laws differ. Copyright is one of them.",
        "Two groups: (b) 10 nurses. (c) 2000 patients took part.",
        "Three cases: (a) a flood. (b) a fire. (c) 2010 Haiti Earthquake. Aid came late to each.",
        "We study one case. (c) 2010 Haiti earthquake victims were asked. Aid came late.",
        "We used MATLAB© and R. It works.",
        "© 2017 Some Press We show that it works",
    ],
)
def test_what_only_looks_like_noise_survives(text):
    assert clean_text(pa.array([text, f"é {text}"])).to_pylist() == [text, f"é {text}"]


@pytest.mark.parametrize("unit", ["\\(", "\\[", "{", "<a ", "<!--", "&", "$\\", "\u0301\u0323"])
def test_unclosed_markup_is_kept(unit):
    text = "\\% " + unit * (MAX_CHARACTERS // 5)
    assert clean_text(pa.array([text]))[0].as_py().count(unit[0]) == MAX_CHARACTERS // 5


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
