"""What the XML formats share: an element as an entry."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from hmltc.core.errors import InputError
from hmltc.data.files.xml import Element, local_name
from hmltc.data.readers.base import Source
from hmltc.data.readers.entries import Entry
from hmltc.data.readers.translations import TaggedText, TextChoice, language_code

_BLOCKS = frozenset(("p", "br", "div", "li", "sec", "title"))
_STEP = re.compile(r"""([^/\[\]@{}]+)(?:\[@?([^=\]]+)=["']?([^\]]*?)["']?\])?""")
_LANGUAGE_ATTRIBUTES = ("{http://www.w3.org/XML/1998/namespace}lang", "lang", "Language")


class _PathStep(NamedTuple):
    tag: str
    attribute: str  # that must have the value; empty for no condition
    value: str


def text_of(element: Element) -> str:
    text = element.text or ""
    for child in element:
        inner = text_of(child)
        text += f" {inner} " if child.tag in _BLOCKS else inner
        text += child.tail or ""
    return text


def language_of(element: Element) -> str:
    return next(filter(None, map(element.get, _LANGUAGE_ATTRIBUTES)), "")


def tagged_text(
    element: Element, render: Callable[[Element], str] = text_of, default: str = ""
) -> TaggedText:
    return TaggedText(language_of(element) or default, render(element))


def values_of(record: Element, name: str, render: Callable[[Element], str] = text_of) -> list[str]:
    """A name is `element`, `parent/element`, `element[attribute=value]` or `element@attribute`.

    Prefixes are ignored.
    """
    steps, attribute = _parse_name(name)
    found: list[Element] = []
    for position, step in enumerate(steps):
        if position == 0:
            found = list(record.iter(step.tag))
        else:
            found = [child for parent in found for child in parent.iterchildren(step.tag)]
        if step.attribute:
            found = [element for element in found if _meets(element, step)]
    return [_attribute(element, attribute) if attribute else render(element) for element in found]


@cache
def _parse_name(name: str) -> tuple[list[_PathStep], str]:
    path, attribute = re.fullmatch(r"(?s)(.*?)(?:@([^@\]]*))?", name).groups("")  # type: ignore[union-attr]
    steps = [_PathStep(local_name(tag), local_name(key), value) for tag, key, value in _STEP.findall(path)]
    return (steps if all(step.tag for step in steps) else []), local_name(attribute)


def _meets(element: Element, step: _PathStep) -> bool:
    if step.attribute == "lang":
        return language_code(language_of(element)) == language_code(step.value)
    return _attribute(element, step.attribute).lower() == step.value.lower()


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.items() if local_name(key) == name), "")


def element_entry(
    source: Source,
    line: int,
    record: Element,
    *,
    chosen: Mapping[str, list[str]],
    render: Callable[[Element], str] = text_of,
    notes: tuple[str, ...] = (),
    listed: str = "descendant-or-self::*",
) -> Entry:
    """`chosen` holds the format's own choice under some names. A name that the user gave gets all it has.

    `listed` is an XPath for the elements that are worth naming in notes and hints.
    """
    given = source.options.fields.values()

    def values(name: str) -> list[str]:
        if name in chosen and name not in given:
            return chosen[name]
        return values_of(record, name, render) or chosen.get(name, [])

    def names() -> Iterator[str]:
        return (element.tag for element in record.xpath(listed))

    return Entry(line, values, names, notes=notes)


def language_notes(source: Source, choice: TextChoice, title: str, abstract: str) -> tuple[str, ...]:
    if not choice.has_other_languages or source.options.fields.keys() & {"title", "abstract"}:
        return ()
    return (
        "have texts in several languages, of which one is read. To choose another, name both as in "
        f"--field 'title={title}' --field 'abstract={abstract}'",
    )


def wrong_root(source: Source, root: str, kind: str) -> InputError:
    return InputError(f"{source.file} is not {kind}: its outermost element is <{root}>.")
