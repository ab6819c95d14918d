"""Markup, entities, copyright notices and placeholders out; plain text in.

A compiled scan finds the few texts that may need work. A regular expression picks those that Python must see.
"""

import html
import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.data.text.buffers import TextBuffers
from hmltc.data.text.hyphens import join_broken_words
from hmltc.data.text.latex import plain_latex_texts
from hmltc.data.text.notices import EBSCO_SIGNS, NOTICE, up_to_notice, without_ebsco_notice, without_notice
from hmltc.data.text.signs import OTHER_SIGN, find_signs

MAX_CHARACTERS = 100_000

_BLOCKS = "abstract|abstracttext|br|div|h[1-6]|li|list|list-item|ol|p|para|sec|table|td|th|title|tr|ul"
_INLINE = (
    "a|b|bold|em|ext-link|font|formula|i|img|inf|inline-formula|italic|math|mfrac|mi|mn|mo|mrow|msub|msup"
    "|msubsup|msqrt|mtext|monospace|scp|sc|small|span|strong|sub|sup|tex|tex-math|tt|u|underline"
)
# A tag has a known name or a prefix, and every attribute has a value: "n<5 and k>2" and "a<b and c>d" stay.
_TAG = re.compile(
    rf"</?(?P<name>[a-z][\w-]{{0,20}}:[a-z][\w-]{{0,40}}|{_BLOCKS}|{_INLINE})"
    r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[\w#%.-]+))*\s*/?>""",
    re.IGNORECASE,
)
# A span gives up at the next opening mark, so that unclosed ones cost one pass in all.
MATH = (
    r"\$\$(?:[^$\\]++|\\.)++\$\$|\$(?:[^$\\]++|\\.)++\$"
    r"|\\\((?:[^\\]++|\\[^()])*+\\\)|\\\[(?:[^\\]++|\\[^][])*+\\\]"
)
_TAG_OR_MATH = re.compile(rf"{MATH}|\\.|{_TAG.pattern}", re.IGNORECASE)
_ASIDE = re.compile(
    r"<!--[^<>]*+(?<=--)>|<\?[A-Za-z][^<>]*+(?<=\?)>|<!\[CDATA\[|\]\]>(?=<|$)"
    r"|<(?:jats:)?title>(?i:abstract|summary)[.:]?</(?:jats:)?title>"
)
_NOT_ASCII = re.compile("[ -~]?[^ -~]{1,500}")
_BLOCK_NAMES = frozenset(_BLOCKS.split("|"))
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")
_PLACEHOLDER = (
    r"(?i)^[\[(]?\s*(no (abstract|title|summary|description)( (is )?(available|provided|found))?"
    r"|(abstract|title) (is )?(not available|unavailable|not provided)|not available|n/a|null|none|untitled"
    r"|abstract|[-–—.?\s]*)\.?\s*[\])]?\.?$"
)
# Characters that no step changes, beside whatever others: ASCII, Latin, Greek, Cyrillic, dashes and quotes.
_STABLE = r" -~\x{a1}-\x{a8}\x{aa}-\x{ac}\x{ae}-\x{2ff}\x{391}-\x{3c9}\x{400}-\x{482}\x{2010}-\x{2027}"
_MAY_BE_TAG = r"<(?:[A-Za-z/]|[^ -~])[^ <$]*(?: [^<]*=[^<]*| /?)?>|<[!?]"
_NEEDS_WORK = rf"[^{_STABLE}]|{_MAY_BE_TAG}|&#?[A-Za-z0-9]+;|  |^ | $|{NOTICE}"


def clean_text(texts: pa.StringArray) -> pa.StringArray:
    """Plain text on one line, cut to `MAX_CHARACTERS`. A placeholder for a missing text becomes empty."""
    texts = _cut(texts)
    return _clean(texts, find_signs(texts), plain_text)


def clean_abstracts(texts: pa.StringArray) -> pa.StringArray:
    """`clean_text`, after removing what EBSCO's databases append to an abstract."""
    texts = _cut(texts)
    signs = find_signs(texts)
    return _clean(_rewrite(texts, signs & OTHER_SIGN > 0, _without_ebsco_notices), signs, plain_text)


def clean_full_texts(texts: pa.StringArray) -> pa.StringArray:
    """`clean_text`, with no limit on the length."""
    return _clean(texts, find_signs(texts), plain_text)


def clean_for_ids(texts: pa.StringArray) -> pa.StringArray:
    """`clean_text` as it was when indexes first stored ids made from the text. It must never change."""
    texts = _cut(texts)
    return _clean(texts, find_signs(texts), lambda text: up_to_notice(_without_markup(text)))


def clean_lists(
    lists: pa.ListArray, clean: Callable[[pa.StringArray], pa.StringArray] = clean_text
) -> pa.ListArray:
    """Clean every entry, and drop those that end up empty."""
    entries = clean(lists.flatten().fill_null(""))
    kept = pc.binary_length(entries).to_numpy() > 0
    sizes = np.bincount(pc.list_parent_indices(lists).to_numpy()[kept], minlength=len(lists))
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()).astype(np.int32), entries.filter(kept))


def _cut(texts: pa.StringArray) -> pa.StringArray:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= MAX_CHARACTERS:
        return texts
    return pc.utf8_slice_codeunits(texts, 0, MAX_CHARACTERS)


def _clean(texts: pa.StringArray, signs: np.ndarray, plain: Callable[[str], str]) -> pa.StringArray:
    if len(texts) == 0:
        return texts
    texts = _rewrite(texts, signs > 0, partial(_clean_suspects, plain))
    placeholder = pc.match_substring_regex(texts, _PLACEHOLDER)
    return pc.if_else(placeholder, "", texts) if placeholder.true_count else texts


def _clean_suspects(plain: Callable[[str], str], texts: pa.StringArray) -> pa.StringArray:
    texts = plain_latex_texts(texts)
    return _rewrite(texts, find_signs(texts) & OTHER_SIGN > 0, lambda some: _edit(some, _NEEDS_WORK, plain))


def _without_ebsco_notices(texts: pa.StringArray) -> pa.StringArray:
    for sign in EBSCO_SIGNS:
        texts = _edit(texts, sign, without_ebsco_notice)
    return texts


def _rewrite(
    texts: pa.StringArray, is_chosen: np.ndarray, change: Callable[[pa.StringArray], pa.StringArray]
) -> pa.StringArray:
    """Change the chosen texts, all in one call."""
    if not is_chosen.any():
        return texts
    positions = np.flatnonzero(is_chosen)
    chosen = texts.take(positions)
    changed = change(chosen)
    if changed is chosen:
        return texts
    return TextBuffers.of(texts).replace(positions, changed).to_arrow().cast(texts.type)


def _edit(texts: pa.StringArray, pattern: str, change: Callable[[str], str]) -> pa.StringArray:
    """Change, one by one, the texts in which RE2 finds the pattern."""
    marked = pc.match_substring_regex(texts, pattern)
    if not marked.true_count:
        return texts
    changed = [change(text) for text in texts.filter(marked).to_pylist()]
    return pc.replace_with_mask(texts, marked, pa.array(changed, pa.string()))


def plain_text(text: str) -> str:
    """All of cleaning but LaTeX and placeholders, for one text."""
    return without_notice(_without_markup(join_broken_words(text)))


def _without_markup(text: str) -> str:
    text = _without_tags(text)
    if "&" in text:
        # Exports often escape their markup, and some do so twice.
        text = _without_tags(_unescape(_unescape(text)))
    if not (text.isascii() and text.isprintable() and "  " not in text):
        text = " ".join(_composed(_INVISIBLE.sub("", text)).split())
    return text.strip()


def _without_tags(text: str) -> str:
    """In a text that closes no tag, the <p> of "$<p>$" is mathematics."""
    if "<" not in text:
        return text
    return (_TAG if "</" in text else _TAG_OR_MATH).sub(_gap, _ASIDE.sub("", text))


def _gap(tag: re.Match[str]) -> str:
    if not tag["name"]:
        return tag[0]
    return " " if tag["name"].rpartition(":")[2].lower() in _BLOCK_NAMES else ""


def _composed(text: str) -> str:
    """Ordering a run of combining marks takes quadratic time, so a long text goes in pieces."""
    if len(text) < 5000:
        return unicodedata.normalize("NFC", text)
    return _NOT_ASCII.sub(lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
