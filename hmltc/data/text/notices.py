"""Publishers' copyright notices, which say nothing of a paper's subject."""

import re
from itertools import takewhile

# For RE2. With the texts that have a ©, it finds every text that has a notice. `signs.py` must find these too.
NOTICE = r"Copyright|\([cC]\) ?(?:19|20)|[rR]ights [rR]eserved|protected by copyright|Database Record"

_TAIL_CHARACTERS = 500
_SIGNS = ("©", "opyright", "(c)", "(C)", "eserved", "Database Record")
_YEAR = r"(?:19|20)\d\d"
_OWNER = rf"{_YEAR}(?:[-–]\d\d(?:\d\d)?)?(?:[.,]? (?:[A-Z]|by |the [Aa]uthor)|\.?$)"
# A notice starts a sentence, so "written in MATLAB© and C" and "Copyright law is changing" stay.
_TAIL = re.compile(
    r"""(?<=[.!?)\]"”。]) ?[\[(]?(?:(?:Crown )?Copyright:? ?(?:©|\([cC]\))|©"""
    rf"|(?:(?:Crown )?Copyright[:,]?|\([cC]\)) ?{_OWNER}|All [rR]ights [rR]eserved"
    r"|This article is protected by copyright|Psyc(?:INFO|Info) Database Record)"
    rf"| (?:Copyright )?© ?{_YEAR},?(?: [A-Z&][\w.,()]{{0,20}}){{0,6}}$"
)
# Before the abstract, a notice goes only where its end is certain.
_HEAD = re.compile(
    r"(?:Copyright )?©(?:.{0,80}?All rights reserved\.|[^.]{0,80}?(?:IEEE|ACM|Ltd|Inc|LLC|B\.V|Authors?|\(s\))\.) ?"
)

_SENTENCE = re.compile(r".+?(?:[.!?][)\]]*(?= |$)|。|$)")
_LEGAL = re.compile(
    r"(?i)copyright|rights? reserved|published by|publishing|on behalf of|trading as|licen[cs]e|permission"
    r"|open.access|creative commons|public domain|government work|database record|re-use|\bthe authors?(?:\(s\))?\.?$"
    r"|\b(?:Ltd|Inc|LLC|GmbH|B\.V)\b|Rechte vorbehalten|droits réservés|derechos reservados"
)
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_MOST_WORDS_OF_OWNER = 14

# For RE2. Each starts with a literal, which makes the scan several times faster than one alternation.
EBSCO_SIGNS = (r"\[(?:ABSTRACT FROM|Copyright &)", r"Copyright of\s")
_EBSCO = re.compile(
    r"(?:\((?:English|French|German|Spanish|Portuguese|Italian|Russian|Chinese|Turkish|Polish|Arabic)\)\s)?"
    r"\[(?:ABSTRACT FROM [A-Z ]{1,30}|Copyright &(?:amp;)?y&(?:amp;)? [^][]{1,60})\]"
    r"|Copyright of\s(?:(?!Copyright of\s).){1,300}?\sis\s+the\s+property\s+of\s"
    r".{1,300}?\sits\s+content\s+may\s+not\s+be\s+copied",
    re.DOTALL,
)


def without_ebsco_notice(abstract: str) -> str:
    """After the first mark come only the abstract's translations and a paragraph on copyright."""
    notice = _EBSCO.search(abstract, 0, 100_000)
    return abstract[: notice.start()] if notice else abstract


def without_notice(text: str) -> str:
    """The text without the sentences of its notice. What follows those stays. Expects single spaces between words."""
    text = _without_leading_notice(text)
    notice = _trailing_notice(text, len(text) - _TAIL_CHARACTERS)
    while notice:
        start = notice.start()
        sentences = _SENTENCE.findall(text, start)
        is_item = (
            notice[0].lstrip().startswith("(c)") and "(b)" in text[:start] and not _LEGAL.search(sentences[0])
        )
        length = 0 if is_item else sum(map(len, takewhile(_is_notice, sentences)))
        text = text[:start] + text[start + length :]
        notice = _trailing_notice(text, start if length else notice.end())
    return text


def up_to_notice(text: str) -> str:
    """The text without anything from its notice on. Ids that are made from a text depend on this."""
    text = _without_leading_notice(text)
    notice = _trailing_notice(text, len(text) - _TAIL_CHARACTERS)
    return text[: notice.start()] if notice else text


def _without_leading_notice(text: str) -> str:
    head = _HEAD.match(text) if text.startswith(("©", "Copyright ©")) else None
    return text[head.end() :] if head else text


def _trailing_notice(text: str, start: int) -> re.Match[str] | None:
    end = text[max(start, 0) :]
    return _TAIL.search(text, max(start, 0)) if any(sign in end for sign in _SIGNS) else None


def _is_notice(sentence: str) -> bool:
    """A notice is legal wording and the names of owners. Any other sentence has words in lower case."""
    if _LEGAL.search(sentence) or ("©" in sentence and len(sentence.split()) <= _MOST_WORDS_OF_OWNER):
        return True
    words = _LONG_WORD.findall(sentence)
    return 3 * sum(not word[0].isupper() for word in words) <= len(words)
