"""A title and an abstract in one language, where a record has several, with or without language tags."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import chardet

Translations = Mapping[str, str]  # language tag, or "" for none -> text, in the file's order

# ISO 639-2 codes that do not start with their ISO 639-1 code.
_TWO_LETTERS = {
    "bul": "bg",
    "ces": "cs",
    "chi": "zh",
    "cze": "cs",
    "dut": "nl",
    "est": "et",
    "ger": "de",
    "gre": "el",
    "ind": "id",
    "jpn": "ja",
    "pol": "pl",
    "por": "pt",
    "slk": "sk",
    "slo": "sk",
    "spa": "es",
    "swe": "sv",
    "tur": "tr",
}

MAX_TRANSLATIONS = 3  # A longer list of texts without language tags holds something else, such as sentences.

_LEAST_SHARED_WORDS = 0.3  # A title shares most of its words with its abstract, and few with a translation.
_MOST_SHARED_WITH_TRANSLATION = 0.25
_LEAST_FUNCTION_WORDS = 0.05  # of a text's words; an English abstract has about 0.15 of these:
_ENGLISH = frozenset(("the", "and", "of", "with", "that", "this", "which", "from", "were", "are", "by"))
_NOT_ENGLISH = frozenset(
    (
        *(
            "der",
            "die",
            "das",
            "und",
            "den",
            "von",
            "zu",
            "mit",
            "im",
            "ist",
            "eine",
            "van",
            "het",
            "een",
            "och",
            "og",
        ),
        *(
            "de",
            "la",
            "le",
            "les",
            "des",
            "et",
            "du",
            "el",
            "los",
            "en",
            "que",
            "y",
            "di",
            "il",
            "che",
            "da",
            "em",
        ),
        *("ja", "ve", "bir", "na", "w", "z", "se", "je", "yang", "dan"),
    )
)
_LAST_LATIN_LETTER = "\u024f"
_LEAST_TO_DETECT = 80  # bytes; the language of a shorter text is often misjudged
_MOST_TO_DETECT = 400  # characters
_YEAR = re.compile(r"\b\d{4}\b")  # the mark of a citation
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]|[^\W\d]+")  # or a character, without spaces


class TaggedText(NamedTuple):
    language: str  # as the file tags it; empty for none
    text: str


class TextChoice(NamedTuple):
    titles: list[str]  # the chosen one, if the record has any
    abstracts: list[str]  # all those in its language
    has_other_languages: bool = False


def language_code(tag: str) -> str:
    """The ISO 639-1 code for a tag such as `en_US` or `eng`; empty if the tag names no language."""
    code = re.split("[-_]", tag.strip().lower())[0]
    return "" if code in ("und", "zxx", "mul", "none", "*") else _TWO_LETTERS.get(code, code[:2])


def choose_texts(titles: Sequence[TaggedText], abstracts: Sequence[TaggedText]) -> TextChoice:
    """The first title that has an abstract in its language. Failing that, the first title."""
    titles = [title for title in titles if title.text.strip()]
    abstracts = [abstract for abstract in abstracts if abstract.text.strip()]
    first_title = [title.text for title in titles[:1]]
    if not abstracts or (len(titles) <= 1 and len(abstracts) == 1):
        return TextChoice(first_title, [abstract.text for abstract in abstracts])

    by_language = group_by_language(abstracts)
    for position, title in enumerate(titles):
        fits = {language: _fit(title, language, texts) for language, texts in by_language.items()}
        best = max(fits, key=fits.__getitem__)
        if fits[best] >= _LEAST_SHARED_WORDS:
            return TextChoice([title.text], by_language[best], position > 0 or len(by_language) > 1)
    groups = by_language.values()
    nearest = max(groups, key=lambda texts: _shared_words("".join(first_title), texts))
    return TextChoice(first_title, nearest, len(by_language) > 1)


def group_by_language(abstracts: Sequence[TaggedText]) -> dict[str, list[str]]:
    """An untagged text is a further paragraph, unless it is plainly a translation of the one before."""
    groups: dict[str, list[str]] = {}
    language = ""
    for tag, text in abstracts:
        if tag:
            language = language_code(tag)
        elif not groups:
            language = _detected_language(text)
        else:
            language = _language_if_other(text, " ".join(groups[language])) or language
        groups.setdefault(language, []).append(text)
    return groups


def _language_if_other(text: str, before: str) -> str:
    """The detector misjudges one short paragraph in thirty, so the words must bear it out."""
    language = _detected_language(text)
    if not language or _detected_language(before) in ("", language):
        return ""
    words = _WORD.findall(text.lower())
    earlier = _WORD.findall(before.lower())
    if max(_share(words, set(earlier)), _share(earlier, set(words))) >= _MOST_SHARED_WITH_TRANSLATION:
        return ""
    kinds = {_kind_of_language(words), _kind_of_language(earlier)}
    are_long = min(len(text.encode()), len(before.encode())) >= _MOST_TO_DETECT
    is_other = "unclear" not in kinds and (len(kinds) == 2 or (are_long and kinds != {"English"}))
    return language if is_other else ""


def _kind_of_language(words: Sequence[str]) -> str:
    """By function words and letters, which a list of technical terms lacks."""
    if _share(words, _ENGLISH) >= _LEAST_FUNCTION_WORDS:
        return "English"
    if 2 * sum(min(word) > _LAST_LATIN_LETTER for word in words) > len(words):
        return "other script"
    accented = sum(not word.isascii() for word in words) / max(len(words), 1)
    return "other" if _share(words, _NOT_ENGLISH) + accented >= 2 * _LEAST_FUNCTION_WORDS else "unclear"


def _share(words: Sequence[str], known: Collection[str]) -> float:
    return sum(word in known for word in words) / max(len(words), 1)


def _detected_language(text: str) -> str:
    """Empty if the text is too short to tell."""
    start = text.strip()[:_MOST_TO_DETECT].encode()
    if len(start) < _LEAST_TO_DETECT:
        return ""
    return chardet.detect(start, include_encodings=["utf-8"])["language"] or ""


def _fit(title: TaggedText, language: str, abstracts: list[str]) -> float:
    """A title is too short for its language to be detected, so without tags its words decide."""
    if title.language and language:
        return float(language_code(title.language) == language)
    return _shared_words(title.text, abstracts)


def _shared_words(title: str, abstracts: list[str]) -> float:
    """The fraction of the title's words that the abstracts use, other than in a citation of it."""
    title = title.strip().lower()
    words = set(_WORD.findall(title))
    texts = [abstract.lower() for abstract in abstracts]
    texts = [text.replace(title, " ") if _YEAR.search(text) else text for text in texts]
    used = _WORD.findall(" ".join(texts))
    return len(words.intersection(used)) / max(len(words), 1)
