"""The text of a vocabulary's XML elements."""

from hmltc.data.files.xml import Element
from hmltc.data.taxonomy.names import one_line


def texts_at(element: Element, path: str) -> list[str]:
    """The text of each element at this path that has any."""
    texts = (one_line("".join(found.itertext())) for found in element.iterfind(path))
    return [text for text in texts if text]


def text_at(element: Element, path: str) -> str:
    return next(iter(texts_at(element, path)), "")
