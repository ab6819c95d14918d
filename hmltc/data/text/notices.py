"""Publishers' copyright notices, which say nothing of a paper's subject."""

import re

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
    """Expects single spaces between words."""
    if text.startswith(("©", "Copyright ©")) and (head := _HEAD.match(text)):
        text = text[head.end() :]
    start = max(len(text) - _TAIL_CHARACTERS, 0)
    end = text[start:]
    if any(sign in end for sign in _SIGNS) and (tail := _TAIL.search(text, start)):
        return text[: tail.start()]
    return text
