"""Publishers' copyright notices, which say nothing of a paper's subject."""

import re

# For RE2. With the texts that are not ASCII, it finds every text that has a notice.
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


def without_notice(text: str) -> str:
    """Expects single spaces between words."""
    if text.startswith(("©", "Copyright ©")) and (head := _HEAD.match(text)):
        text = text[head.end() :]
    start = max(len(text) - _TAIL_CHARACTERS, 0)
    end = text[start:]
    if any(sign in end for sign in _SIGNS) and (tail := _TAIL.search(text, start)):
        return text[: tail.start()]
    return text
