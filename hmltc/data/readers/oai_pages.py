"""Whether the saved pages of an OAI-PMH harvest are all there. If not, a paper that they lack may still exist."""

import html
import re
from collections.abc import Sequence

from hmltc.data.files.text import head_text, tail_text
from hmltc.data.harvest.folder import STATE_FILE
from hmltc.data.readers.base import Source

_TOKEN = re.compile(r"<(?:[\w.-]+:)?resumptionToken\b[^<>]*(?<!/)>\s*([^<\s][^<]*?)\s*</")
_ASKED_TOKEN = re.compile(r"""<(?:[\w.-]+:)?request\b[^<>]*\sresumptionToken\s*=\s*(["'])(.+?)\1""")


def unfinished_pages(sources: Sequence[Source]) -> list[Source]:
    """The responses that end on a resumptionToken whose page is not among these.

    A page's <request> names the token that it answers. Where the pages do not, one of them must end the list.
    """
    # A folder of `hmltc harvest` has been checked by its state, and its pages would take long to unpack.
    harvests = {
        folder
        for folder in {source.file.parent for source in sources}
        if (folder.parent / STATE_FILE).exists()
    }
    sources = [source for source in sources if source.file.parent not in harvests]
    encodings = {source.file: source.options.encoding for source in sources}
    issued = {file: _TOKEN.search(tail_text(file, encoding)) for file, encoding in encodings.items()}
    tokens = {file: html.unescape(found[1]) for file, found in issued.items() if found}
    if not tokens:
        return []
    asked = (_ASKED_TOKEN.search(head_text(file, encoding)) for file, encoding in encodings.items())
    answered = {html.unescape(found[2]) for found in asked if found}
    continued = [source for source in sources if source.file in tokens]
    unanswered = [source for source in continued if answered and tokens[source.file] not in answered]
    return unanswered or (continued[-1:] if len(tokens) == len(encodings) else [])
