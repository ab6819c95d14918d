"""The languages of a collection, and Snowball's stemmers for them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import Stemmer

SNOWBALL = {
    "ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek",
    "en": "english", "eo": "esperanto", "es": "spanish", "et": "estonian", "eu": "basque", "fa": "persian",
    "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi", "hu": "hungarian", "hy": "armenian",
    "id": "indonesian", "it": "italian", "lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian",
    "pl": "polish", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish",
    "ta": "tamil", "tr": "turkish", "yi": "yiddish",
}  # fmt: skip
_LEAST_SHARE = 0.08
_MOST_LANGUAGES = 3
_CHARACTERS_READ = 400
_COMMON_WORDS = 20
_SHARED_WORDS = 8


def detect_languages(texts: Sequence[str]) -> list[str]:
    """The ISO 639-1 codes of the main languages among these texts, commonest first."""
    by_guess = defaultdict(list)
    for text in filter(None, texts):
        by_guess[_language(text[:_CHARACTERS_READ])].append(text[:_CHARACTERS_READ])
    # A title alone is often taken for another language. Read together, most such titles are not.
    by_language: dict[str | None, list[str]] = defaultdict(list)
    for group in by_guess.values():
        by_language[_language(" ".join(group))] += group

    # The rest give themselves away by their commonest words, which are those of a larger group.
    counts = Counter[str]()
    vocabularies: dict[str, set[str]] = {}
    for code, group in sorted(by_language.items(), key=lambda item: -len(item[1])):
        own = _commonest_words(group)
        alike = (other for other, words in vocabularies.items() if len(own & words) >= _SHARED_WORDS)
        if language := next(alike, code):
            counts[language] += len(group)
            vocabularies.setdefault(language, own)
    common = counts.most_common(_MOST_LANGUAGES)
    return [code for code, count in common if count >= _LEAST_SHARE * counts.total()]


def _commonest_words(texts: list[str]) -> set[str]:
    words = Counter(word for word in " ".join(texts).lower().split() if word.isalpha())
    return {word for word, _ in words.most_common(_COMMON_WORDS)}


def _language(text: str) -> str | None:
    import chardet  # Only training needs its tables.

    return chardet.detect(text.encode(), include_encodings=["utf-8"], no_match_encoding="utf-8")["language"]


def stem(words: list[str], languages: Sequence[str]) -> list[str]:
    """Pass each word through the stemmer of every language that has one.

    So a word has one stem whatever the language of its paper, and can match a name in another language.
    """
    for code in languages:
        if code in SNOWBALL:
            words = Stemmer.Stemmer(SNOWBALL[code], 0).stemWords(words)
    return words
