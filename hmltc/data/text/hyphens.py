"""Words that a line end broke, as in text from a PDF."""

import re

_HYPHEN_AT_LINE_END = re.compile(r"[-\xad\u2010][ \t]*(?:\r\n?|\n)")
_BROKEN_WORD = re.compile(r"(?<!\w)(\w++)([-\xad\u2010])[ \t]*+(?:\r\n?|\n)[ \t]*+(?=(\w++))")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"(?<!\w)(\w++)[-\u2010](?=(\w++))")

_CONJUNCTIONS = frozenset(("and", "or", "to", "und", "oder", "bzw", "sowie", "och", "og", "ja", "tai"))
_FIRST_PARTS = frozenset(
    ("cross", "high", "large", "long", "low", "self", "short", "small", "two", "three", "well")
)
_SECOND_PARTS = frozenset(
    (
        *("associated", "based", "dependent", "dimensional", "driven", "free", "induced", "known", "level"),
        *("like", "mediated", "of", "order", "oriented", "related", "scale", "specific", "term", "the"),
    )
)


def join_broken_words(text: str) -> str:
    """`toxo-` and `plasmosis` become one word. `well-` and `known` keep their hyphen, as do `COVID-` and `19`.

    No dictionary covers every language and field, so the text's own spelling elsewhere decides where it can.
    """
    if not _HYPHEN_AT_LINE_END.search(text):
        return text
    unbroken = _BROKEN_WORD.sub("_", text).lower()  # The mark spoils the second half, which is no word here.
    words = set(_WORD.findall(unbroken))
    compounds = set(_COMPOUND.findall(unbroken))

    def joined(found: re.Match[str]) -> str:
        first, hyphen, second = found.groups()
        pair = (first.lower(), second.lower())
        if hyphen == "\xad" or "".join(pair) in words:
            return first
        if second in _CONJUNCTIONS:  # as in "pre- and postnatal"
            return found[0]
        is_one_word = first.isalpha() and len(first) > 1 and first.isupper() == second.isupper()
        is_one_word = is_one_word and second.isalpha() and (second.islower() or second.isupper())
        is_compound = pair in compounds or pair[0] in _FIRST_PARTS or pair[1] in _SECOND_PARTS
        are_words = words.issuperset(pair) and min(map(len, pair)) > 3
        return first if is_one_word and not is_compound and not are_words else first + hyphen

    return _BROKEN_WORD.sub(joined, text)
