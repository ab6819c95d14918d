"""A paper's title, abstract and body, from the text of its printed pages."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from hmltc.data.metadata import parse_year, split_names
from hmltc.data.text.hyphens import join_broken_words

_MARGIN_LINES = 4  # at the start and the end of a page, among which a running head is looked for
_MOST_FRONT_MATTER = 2500  # characters of authors and addresses before an abstract
_LATEST_ABSTRACT = 15_000  # In a thesis it follows the title page, the declarations and the thanks.
_LONGEST_ABSTRACT = 6000
_LONGEST_TITLE = 400
_TITLE_TYPE = 1.35  # times the size of the running text; authors' names are set smaller than that

_NUMBER = r"(?:(?:\d{1,2}|[IVX]{1,4})\.? +)?"
_ABSTRACT = re.compile(
    r"(?i)(?:a ?b ?s ?t ?r ?a ?c ?t|summary|zusammenfassung|kurzfassung|résumé|resumen|resumo|riassunto|samenvatting"
    r"|sammanfattning|tiivistelmä|streszczenie|аннотация|[\[【]?(?:摘 *要|要 *旨|抄 *録|초 *록)[\]】]?)"
    r"(?: *(?:[:：.—–]|-(?= )|$)|(?<=[\]】])| (?=(?-i:[A-Z])))\s*"
)
_KEYWORDS = re.compile(
    r"(?i)(?:key ?words?(?: and phrases)?|index terms|schlüsselwörter|schlagwörter|mots[- ]clés|palabras claves?"
    r"|palavras[- ]chave|ключевые слова|[\[【]?(?:关键词|關鍵詞|キーワード)[\]】]?)"
    r"(?: *(?:[:：.—–-]|$)|(?<=[\]】])| (?=(?-i:[A-Z])))\s*"
)
_AFTER_ABSTRACT = re.compile(
    rf"(?i){_NUMBER}(?:introduc[tc]i[oó]n|einleitung|(?:table of )?contents|inhaltsverzeichnis|引 *言)\.?$"
    r"|©|(?:citation|copyright|ccs concepts|jel|msc|pacs|trial registration)\b[^.]{0,25}:"
)
_PART_OF_ABSTRACT = re.compile(
    r"(?i)(?:background|objectives?|aims?|purpose|design|methods?|methodology|materials|results?|findings"
    r"|principal findings|conclusions?|significance|interpretation|discussion)\b"
)
_REFERENCES = re.compile(
    rf"(?i){_NUMBER}(?:r ?eferences?(?: and notes| cited)?|bibliography|works cited|literature cited"
    r"|literatur(?:verzeichnis)?|quellenverzeichnis|références(?: bibliographiques)?|bibliographie|bibliograf[ií]a"
    r"|referencias|referências|lähteet|список литературы|литература|参 *考 *文 *献|참고문헌) *[:：]?$"
)
_AFTER_REFERENCES = re.compile(r"(?i)(?:appendix|appendices|anhang|annexe|chapter \d|kapitel \d)\b.{0,80}$")
_PUBLISHED = re.compile(r"(?i)(?:published|©|copyright)[^\n\d]{0,30}(?:\d\d?[a-z ,.]{1,15})?(?:19|20)\d\d")
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s,;]*[^\s,;.)]")


class SizedLine(NamedTuple):
    text: str
    size: float  # of its font, in points


def paper_on_pages(
    pages: Sequence[str], first_lines: Sequence[SizedLine], properties: Mapping[str, str]
) -> dict[str, Any]:
    """A paper's raw fields, and its `doi`. `first_lines` are those of the first page that has any text.

    A document's properties are often those of a template or a typist, so they count only if the page bears them out.
    """
    first_page = "\n".join(line.text for line in first_lines)
    lines = _without_references(_without_running_heads(pages))
    title = _title(first_lines, properties.get("Title", ""), first_page)
    abstract, keywords, body = _sections(lines, title)
    authors = [name for name in split_names(properties.get("Author", "")) if _is_printed(name, first_page)]
    published = _PUBLISHED.search(first_page)
    doi = _DOI.search(first_page)
    return {
        "title": title,
        "abstract": "\n".join(abstract),
        "keywords": _split_keywords("\n".join(keywords)),
        "authors": authors,
        "year": parse_year(published[0]) if published else None,
        "body": "\n".join(body),
        "doi": doi[0] if doi else "",
    }


def _title(lines: Sequence[SizedLine], stated: str, first_page: str) -> str:
    """The first run of lines in the largest type. A journal's name may be larger still, but is only a word or two."""
    runs = [
        SizedLine("\n".join(line.text for line in run), size)
        for size, run in groupby(lines, lambda line: line.size)
    ]
    candidates = [run for run in runs if _length_in_words(run.text) >= 3 and len(run.text) <= _LONGEST_TITLE]
    sizes = Counter(line.size for line in lines for _ in line.text)
    usual_size = max(sizes, key=sizes.__getitem__, default=0)
    large = [run for run in candidates if run.size >= _TITLE_TYPE * usual_size]
    large = large or [run for run in runs if run.size > usual_size and len(run.text) <= _LONGEST_TITLE]
    found = max(large, key=lambda run: run.size).text if large else ""
    is_stated = _length_in_words(stated) >= 3 and _letters(stated) in _letters(first_page)
    if is_stated and _letters(stated) not in _letters(found)[:-1]:  # Some programs cut the property short.
        return stated
    return found or (lines[0].text if lines else "")


def _length_in_words(text: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    return len(re.findall(r"[\u3040-\u9fff]{2}|[^\W\d\u3040-\u9fff]+", text))


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text).casefold()


def _is_printed(name: str, page: str) -> bool:
    parts = re.findall(r"[^\W\d]{2,}", name)
    return len(parts) >= 2 and all(part.casefold() in page.casefold() for part in parts)


def _without_running_heads(pages: Sequence[str]) -> list[str]:
    """All the lines, but for page numbers and for those that come back at the edge of page after page."""
    pages_lines = [[line.strip() for line in page.splitlines() if line.strip()] for page in pages]
    repeats = Counter[str]()
    for lines in pages_lines:
        repeats.update({_letters(line) for line in lines[:_MARGIN_LINES] + lines[-_MARGIN_LINES:]})
    least = 2 if len(pages) <= 5 else 3  # Left and right pages have heads of their own, and so have chapters.
    kept = []
    for lines in pages_lines:
        for number, line in enumerate(lines):
            is_at_edge = number < _MARGIN_LINES or number >= len(lines) - _MARGIN_LINES
            letters = _letters(line)
            is_head = repeats[letters] >= least and (len(letters) > 5 or any(map(str.isdigit, line)))
            is_head = is_head or (line.isdigit() and len(line) <= 4)
            if not (is_at_edge and is_head) or _REFERENCES.match(line):
                kept.append(line)
    return kept


def _without_references(lines: list[str]) -> list[str]:
    """A list of references ends at an appendix or the next chapter. In a table of contents, the word starts none."""
    kept = []
    in_references = False
    for number, line in enumerate(lines):
        if _REFERENCES.match(line):
            following = " ".join(lines[number + 1 : number + 12])
            is_late = number > len(lines) / 2
            in_references = is_late or len(re.findall(r"\b(?:19|20)\d\d\b", following)) >= 3
        elif in_references and _AFTER_REFERENCES.match(line):
            in_references = False
        if not in_references:
            kept.append(line)
    return kept


def _sections(lines: list[str], title: str) -> tuple[list[str], list[str], list[str]]:
    """The lines of the abstract, of the keywords and of the body."""
    headings = []
    before = 0
    for number, line in enumerate(lines):
        if before > _LATEST_ABSTRACT:
            break
        heading = _ABSTRACT.match(line)
        is_conclusion = line.lower().startswith("summary") and before > _MOST_FRONT_MATTER
        if heading and not line[0].islower() and not is_conclusion:
            is_bare = heading.end() < len(line) and heading[0].strip().isalpha()
            # Without a colon, the first word may be that of a title such as "Abstract Interpretation of Loops".
            is_of_title = _letters(line) in _letters(title) or _is_title_case(line)
            if not (is_bare and is_of_title):
                headings.append((is_bare, number, before, heading.end()))
        before += len(line)
    if not headings:
        return [], [], lines
    _, start, before, column = min(headings)
    rest = list(filter(None, [lines[start][column:], *lines[start + 1 :]]))
    end = _end_of_abstract(rest)
    keywords, body = _keywords_and_rest(rest[end:])
    return rest[:end], keywords, (lines[:start] if before > _MOST_FRONT_MATTER else []) + body


def _is_title_case(line: str) -> bool:
    return all(word[0].isupper() for word in line.split()[:3])


def _end_of_abstract(lines: list[str]) -> int:
    length = 0
    for number, line in enumerate(lines):
        if length > _LONGEST_ABSTRACT or _KEYWORDS.match(line):
            return number
        if number and (_AFTER_ABSTRACT.match(line) or _is_heading(line, lines[number - 1])):
            return number
        length += len(line)
    return len(lines)


def _is_heading(line: str, before: str) -> bool:
    """A few words on a line of their own, after the end of a sentence."""
    is_short = (
        len(line.split()) <= 6 and len(line) < 40 and not line.endswith((".", ",", ";", ":", "-", "。"))
    )
    starts_anew = before.endswith((".", "。")) and not line[0].islower()
    return is_short and starts_anew and not _PART_OF_ABSTRACT.match(line)


def _keywords_and_rest(lines: list[str]) -> tuple[list[str], list[str]]:
    heading = _KEYWORDS.match(lines[0]) if lines else None
    if heading is None:
        return [], lines
    rest = list(filter(None, [lines[0][heading.end() :], *lines[1:]]))
    end = 1
    while end < min(len(rest), 4) and (
        rest[end - 1].endswith((",", ";", "·", "-")) or rest[end][0].islower()
    ):
        end += 1
    return rest[:end], rest[end:]


def _split_keywords(text: str) -> list[str]:
    text = " ".join(join_broken_words(text).split()).rstrip(".。")
    separator = "[;；·•|]" if re.search("[;；·•|]", text) else "[,，、]"
    return [keyword.strip() for keyword in re.split(separator, text) if keyword.strip()]
