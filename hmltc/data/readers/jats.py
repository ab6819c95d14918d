"""JATS and the NLM's earlier tag sets, as PubMed Central and publishers give articles."""

import re
from collections.abc import Iterator

from hmltc.data.files.xml import Element, first_names, read_elements
from hmltc.data.metadata import inverted_name, with_identifier
from hmltc.data.readers.base import Record, Source, rejected
from hmltc.data.readers.elements import (
    element_entry,
    language_notes,
    language_of,
    text_of,
    values_of,
    wrong_root,
)
from hmltc.data.readers.entries import Entry, EntryReader
from hmltc.data.readers.translations import TaggedText, choose_texts, language_code

_ROOTS = ("article", "pmc-articleset", "articles", "article-set", "response")
_ERRORS = ("error", "Reply")  # efetch puts one in the place of an article that it cannot give
_PMCID = "article-id[pub-id-type=pmcid]"
_DOI = "article-id[pub-id-type=doi]"
_PUBLISHER_ID = "article-id[pub-id-type=publisher-id]"

_SIDE_ABSTRACTS = re.compile(
    "graphical|teaser|toc|highlight|precis|short|summary|synopsis|editor|video|key-?points|plain",
    re.IGNORECASE,
)
_SECTION_GROUPS = ("heading", "article-type", "display-channel")  # such as "Research Article"
_NOT_TEXT = frozenset(("fn", "object-id", "label", "fig", "table-wrap", "kwd-group", "annotation"))
_BLOCKS = frozenset(("p", "sec", "list-item", "break", "disp-formula", "term", "def"))
_EMPTY_BRACKETS = re.compile(r" ?[\[(][ ,;–-]*[\])](?:[,–-]\[\])*")  # what is left of a citation
_TEX_BODY = re.compile(r"\\begin\{document\}(.*)\\end\{document\}", re.DOTALL)


def _entries(source: Source) -> Iterator[Entry | Record]:
    def wanted(path: list[str]) -> bool:
        if path[0] not in _ROOTS:
            raise wrong_root(source, path[0], "JATS")
        return path[-1] == "article" or (len(path) == 2 and path[1] in _ERRORS)

    for line, element in read_elements(source.file, wanted, source.options.encoding):
        if element.tag == "article":
            yield jats_entry(source, line, element)
        else:
            message = " ".join((element.get("error") or text_of(element)).split())
            yield rejected(line, f"an error stands in the place of an article ({message[:200]})", message)


def jats_entry(source: Source, line: int, article: Element) -> Entry | Record:
    """Names are looked up in the front matter: references and sub-articles have titles and ids of other papers."""
    front = article.find("front")
    if front is None:
        return rejected(line, "the article has no <front>", text_of(article))
    main_language = language_of(article) or "en"  # the tag set's default
    abstracts = _abstracts(front, main_language)
    choice = choose_texts(_titles(front, main_language), abstracts)
    language = next((tag for tag, text in abstracts if text in choice.abstracts), main_language)
    chosen = {
        _PMCID: _pmcids(front),
        "article-title": choice.titles,
        "abstract": choice.abstracts,
        "kwd": _keywords(front, main_language, language),
        "subj-group/subject": _subjects(front),
        "body": [_full_text(body) for body in article.findall("body")],
    }
    notes = language_notes(source, choice, "trans-title", "trans-abstract[lang=es]")
    return element_entry(
        source, line, front, chosen=chosen, render=_render, notes=notes, listed="article-meta/*"
    )


def _pmcids(front: Element) -> list[str]:
    """PubMed Central has written its id under two types, with and without the letters."""
    found = values_of(front, _PMCID) + values_of(front, "article-id[pub-id-type=pmc]")
    return ["PMC" + id_.strip().removeprefix("PMC") for id_ in found if id_.strip()]


def _titles(front: Element, main_language: str) -> list[TaggedText]:
    titles = []
    for tag, subtitle_tag in (("article-title", "subtitle"), ("trans-title", "trans-subtitle")):
        for title in front.iterfind(f"article-meta/title-group//{tag}"):
            group = title.getparent()
            language = language_of(title) or language_of(group)
            parts = [_render(title).strip()]
            for subtitle in group.findall(subtitle_tag):
                if language_of(subtitle) in ("", language or main_language):
                    parts.append(_render(subtitle).strip())
            default = main_language if tag == "article-title" else ""
            titles.append(TaggedText(language or default, ": ".join(filter(None, parts))))
    return titles


def _abstracts(front: Element, main_language: str) -> list[TaggedText]:
    """One per language. A teaser or a lay summary serves only where there is nothing else."""
    found = front.findall("article-meta/abstract") + front.findall("article-meta/trans-abstract")
    found = [abstract for abstract in found if _render(abstract).strip()]
    proper = [abstract for abstract in found if not _SIDE_ABSTRACTS.search(abstract.get("abstract-type", ""))]
    by_language: dict[str, TaggedText] = {}
    for abstract in proper or found:
        language = language_of(abstract) or (main_language if abstract.tag == "abstract" else "")
        by_language.setdefault(language_code(language), TaggedText(language, _render(abstract)))
    return list(by_language.values())


def _keywords(front: Element, main_language: str, language: str) -> list[str]:
    groups = [
        group for group in front.iter("kwd-group") if "abbr" not in group.get("kwd-group-type", "").lower()
    ]
    wanted = language_code(language)
    matching = [group for group in groups if language_code(language_of(group) or main_language) == wanted]
    return [
        _render(keyword) for group in matching or groups for keyword in group.iter("kwd", "compound-kwd-part")
    ]


def _subjects(front: Element) -> list[str]:
    """The innermost subjects of nested groups."""
    return [
        _render(subject)
        for top in front.iterfind("article-meta/article-categories/subj-group")
        for group in top.iter("subj-group")
        if group.get("subj-group-type", "").lower() not in _SECTION_GROUPS
        and group.find("subj-group") is None
        for subject in group.findall("subject")
    ]


def _full_text(body: Element) -> str:
    """The running text. The marks of citations go, and so do figures, tables and lists of references."""
    for element in body.xpath(".//xref[@ref-type='bibr'] | .//ref-list"):
        element.clear(keep_tail=True)
    return _EMPTY_BRACKETS.sub("", _render(body))


def _contributor(contrib: Element) -> str:
    name = inverted_name(contrib.findtext(".//surname"), contrib.findtext(".//given-names"))
    if (other := next(contrib.iter("collab", "string-name"), None)) is not None:
        name = (other.text or "").strip() or name
    return with_identifier(name, map(text_of, contrib.iterchildren("contrib-id")))


def _render(element: Element) -> str:
    if element.tag == "contrib":
        return _contributor(element)
    if element.tag == "alternatives":  # the same formula as MathML, TeX and a picture
        forms = sorted(element, key=lambda form: form.tag != "math")
        return next(filter(str.strip, map(_render, forms)), "")
    text = element.text or ""
    if element.tag == "tex-math" and (body := _TEX_BODY.search(text)):
        return body[1]
    for child in element:
        if child.tag == "title":
            # The abstract's own heading only says "Abstract", in some language.
            if element.tag == "sec" and (heading := _render(child).strip(" \n:.")):
                text += f"{heading}: "
        elif child.tag in _BLOCKS:
            text += f" {_render(child)} "
        elif child.tag not in _NOT_TEXT and child.get("ref-type") not in ("fn", "author-notes"):
            text += _render(child)
        text += child.tail or ""
    return text


def _recognises(head: str) -> bool:
    names = first_names(head)
    if not names or names[0] not in _ROOTS:
        return False
    return names[0] == "pmc-articleset" or ("article" in names and "front" in names)


JATS_READER = EntryReader(
    _entries,
    {
        "id": (_PMCID, "article-id[pub-id-type=pmid]", _DOI, _PUBLISHER_ID),
        "title": ("article-title",),
        "abstract": ("abstract",),
        "keywords": ("kwd",),
        "labels": ("subj-group/subject",),
        "authors": ("contrib[contrib-type=author]", "article-meta/contrib-group/contrib"),
        "venue": ("journal-title", "conf-name"),
        "publisher": ("publisher-name",),
        "body": ("body",),
        "year": ("pub-date/year",),
    },
    local_ids=(_PUBLISHER_ID,),
    dois=(_DOI,),
    others={"id": ("article-id",)},
)
JATS = JATS_READER.format(_recognises)
