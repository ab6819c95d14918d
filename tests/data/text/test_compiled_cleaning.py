"""Cleaning's kernels against regular expressions, and its short cuts against the work on every text."""

import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.latex import plain_latex_by_regex

from hmltc.data.text.clean import _PLACEHOLDER, _STABLE, clean_abstracts, plain_text
from hmltc.data.text.latex import plain_latex, plain_latex_texts
from hmltc.data.text.notices import without_ebsco_notice

LATEX = r"""
\ \ \\ { { } } {} $ $$ \( \) \[ \] \{ \} \% \$ \' \" \. \= \~ \v \c \i \j \ss \o \emph \textbf
\em \it \cite \copyright a o i x 1 ( / = ~ ~ é 😀 {\'e} \'{\i} {\bf \H{o} \textdegree
"""
LATEX_PIECES = [*LATEX.split(), *"   \n\u00a0\u2009\0"]
MARKUP = r"""
<i> </i> <p> <br/> <b <x> < > $ <!--x--> <![CDATA[ <?x?> <m:mi> &amp; &#233; &lt; & ; ) . It
© é e Ω ж – “ ß \'e \% \copyright \emph{ } Copyright 2019 IEEE (c) (C) n/a
"""
MARKUP_PIECES = [
    *MARKUP.split(),
    *["<a href='x y'>", "<br />", "All rights reserved", "All Rights Reserved", "PsycINFO Database Record"],
    *["[ABSTRACT FROM AUTHOR]", "This article is protected by copyright", "x" * 59, *"     \t\xad\xa0\u0301"],
]


def random_texts(pieces, most):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=rng.randrange(most))) for _ in range(20_000)]


@pytest.mark.parametrize("ungroup", [False, True])
def test_latex_follows_its_grammar(ungroup):
    for text in random_texts(LATEX_PIECES, 12):
        assert plain_latex(text, ungroup=ungroup) == plain_latex_by_regex(text, ungroup=ungroup), text


def test_latex_in_a_slice_of_a_batch():
    texts = random_texts(LATEX_PIECES, 12)
    assert plain_latex_texts(pa.array(texts)[5:]).to_pylist() == [plain_latex(text) for text in texts[5:]]


def test_the_quick_check_misses_no_text_that_needs_work():
    texts = random_texts(MARKUP_PIECES, 7)
    expected = pa.array([plain_text(plain_latex_by_regex(without_ebsco_notice(text))) for text in texts[3:]])
    expected = pc.if_else(pc.match_substring_regex(expected, _PLACEHOLDER), "", expected)
    found = clean_abstracts(pa.array(texts)[3:])
    for text, one, other in zip(texts[3:], found.to_pylist(), expected.to_pylist(), strict=True):
        assert one == other, text


def test_stable_characters_need_no_work_in_any_order():
    characters = pa.array([chr(code) for code in range(0x3000) if chr(code) not in " <&"])
    stable = characters.filter(pc.match_substring_regex(characters, f"[{_STABLE}]")).to_pylist()
    assert len(stable) > 800
    for character in stable:
        assert plain_text(character.join(stable)) == character.join(stable)
