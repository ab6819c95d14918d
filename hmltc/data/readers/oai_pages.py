"""Whether the saved pages of an OAI-PMH harvest are all there. If not, a paper that they lack may still exist."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from hmltc.data.files.text import head_text, tail_text
from hmltc.data.harvest.folder import STATE_FILE
from hmltc.data.readers.base import Source

_TOKEN = re.compile(r"<(?:[\w.-]+:)?resumptionToken\b[^<>]*(?<!/)>\s*([^<\s][^<]*?)\s*</")
_ASKED_TOKEN = re.compile(r"""<(?:[\w.-]+:)?request\b[^<>]*\sresumptionToken\s*=\s*(["'])(.+?)\1""")
_CURSOR = re.compile(r"""<(?:[\w.-]+:)?resumptionToken\b[^<>]*\scursor\s*=\s*["'](\d{1,18})""")


class _Page(NamedTuple):
    source: Source
    asked: str | None  # the resumptionToken that it answers
    issued: str | None  # the one that it ends on
    cursor: int  # how many records came before it


def unfinished_pages(sources: Sequence[Source]) -> list[Source]:
    """The responses whose next or previous page is not among these."""
    # A folder of `hmltc harvest` has been checked by its state, and its pages would take long to unpack.
    harvests = {
        folder
        for folder in {source.file.parent for source in sources}
        if (folder.parent / STATE_FILE).exists()
    }
    sources = [source for source in sources if source.file.parent not in harvests]
    pages = [_page(source) for source in sources]
    return _lacking_next(pages) or _lacking_previous(pages)


def _page(source: Source) -> _Page:
    tail = tail_text(source.file, source.options.encoding)
    asked = _ASKED_TOKEN.search(head_text(source.file, source.options.encoding))
    issued = _TOKEN.search(tail)
    cursor = _CURSOR.search(tail)
    return _Page(
        source,
        asked=html.unescape(asked[2]) if asked else None,
        issued=html.unescape(issued[1]) if issued else None,
        cursor=int(cursor[1]) if cursor else 0,
    )


def _lacking_next(pages: Sequence[_Page]) -> list[Source]:
    """Where no page names the token that it answers, one of them must end the list."""
    answered = {page.asked for page in pages if page.asked}
    continued = [page for page in pages if page.issued]
    unanswered = [page for page in continued if answered and page.issued not in answered]
    found = unanswered or (continued[-1:] if len(continued) == len(pages) else [])
    return [page.source for page in found]


def _lacking_previous(pages: Sequence[_Page]) -> list[Source]:
    issued = {page.issued for page in pages}
    # Only a lone page is judged by its cursor, in case a server's first cursor is not 0.
    if len(pages) == 1 and pages[0].cursor:
        return [pages[0].source]
    return [page.source for page in pages if page.asked and page.asked not in issued]
