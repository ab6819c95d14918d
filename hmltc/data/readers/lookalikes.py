"""Whether an unused column, key or tag looks like one of a paper's fields, by its name or by its values.

These are guesses. They only ever lead to a note or a hint, never to a field being read.
"""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from hmltc.data.readers.values import flag, means_deleted

# The patterns are searched for in a name's words: in lower case, without accents, and parted by spaces.
_NAMES = {
    "id": r"""\b( ids? | (uu|gu|[ue]|pmc?|rec|doc|paper|item|record|article|work|pub|bib|mms|arxiv|doi)id | doi
        | identifi\w+ | identyfikator | kennung | accession\w* | handle | urn | ppn | lccn | bibcode | eprint(id)?
        | (record|rec|item|control|document|doc|paper|call|system)\ ?(number|num|no|nr|key|code) | signatur
        | (satz|ident|datensatz)nummer )\b
        | ^(no|nr|num|number|nummer|numero|key|ref|uri|url|link)$ | 编号""",
    "title": r"""\b( \w*titles? | \w*titel | titre | intitule | titulo | titolo | tytuł | nazev | otsikko | nimeke
        | judul | baslık | headline )\b
        | ^(display\ )?name$ | название | заглавие | 标题 | 题名 | 篇名 | タイトル | 제목""",
    "abstract": r"""\b( \w*abstra[ck]\w* | abs | abstr | summary | synopsis | annotation | desc
        | descri(ption|pcion|cao|zione)s? | resum[eo]n? | zusammenfassung | kurzfassung | \w*beschreibung | inhalt
        | riassunto | samenvatting | sammanfattning | sammendrag | tiivistelma | streszczenie | ozet | snippet
        | (full\ ?)?text | body | content )\b
        | аннотация | реферат | 摘要 | 抄録 | 要旨 | 초록""",
    "keywords": r"""\b( key\ ?words? | key\ ?phrases? | stichw\w+ | schlusselw\w+ | mots?\ cles?
        | palabras\ claves? | palavras\ chave | parole\ chiave | trefwoorden | nyckelord | avainsanat )\b
        | ключевые | 关键词 | キーワード""",
    "labels": r"""\b( labels? | subj\w* | topics? | [ck]ategor\w+ | \w*class(es)? | [ck]lass?ifi\w+ | dis[cz]ipl\w+
        | des[ck]riptor\w* | mesh\w* | headings? | th?em[ae]s? | themen? | thematic | terms? | tags? | concepts?
        | areas? | (sub)?fields? | domaine?s? | groups | taxonom\w+ | thesaurus | key\ ?words? | notation
        | jel | msc\w* | pacs | ddc | dewey | udc | lcc | lcsh | ccs\w* | asjc | rvk | anzsrc | emtree
        | schlagw\w+ | sachg\w+ | fach\w* | sujets? | materias? | assuntos? | soggett[oi] | onderwerp\w*
        | amnes?\w* | asiasanat | aihe\w* )\b
        | рубрик | \bтем[аы] | 分类 | 主题 | 学科 | 分類""",
}
_WHOLE_NAMES = {  # of the optional fields, which are worth a note only where the name leaves no doubt
    "authors": r"""(\w+\ )?(authors?|creators?|auteurs?|autor(s|en|es|e|i|zy|innen)?|verfasser\w*|tekija|forfattare
        | авторы? | 作者 | 著者)(\ (list|names?))?""",
    "venue": r"(\w+\ )?(journal|venue|periodical|zeitschrift|reihe|revue|revista|rivista|tijdschrift|журнал|期刊)",
    "publisher": r"(\w+\ )?(publisher|verlag|editeur|editorial|editore|uitgever|kustantaja|издательство|出版社)",
    "body": r"(\w+\ )?(full\ ?text|body|volltext|texte\ integral|texto\ completo|全文)|(\w+\ )?text|contents?",
}
_DELETION = (
    r"\b(delet\w+|del|withdrawn|removed|suppressed|expunged|purged|geloscht|geloescht|supprimee?|eliminado)\b"
)
_STATUS = r"^(record |change )?(status|state|action|op|operation|event|change( type)?)$"
# Names of what belongs to something other than the paper, or is a fact about it and not its text.
_OF_OTHER_THINGS = r"""\b( journal\w* | source | container | venue | conference | event | book\w* | series
    | periodical | publication\ (title|name) | pub\ ?title | host | publisher | verlag | issns?
    | authors?(?!\ key) | authorships? | auteurs? | autor\w* | creators? | contributors? | editors? | submitter
    | orcid\w* | affiliations? | institutions? | address\w* | e\ ?mail | locations? | country | countries
    | fund\w* | grants? | sponsors? | acknowledg\w+ | referenc\w+ | cit(ed|ing|ations?) | related
    | licen[sc]es? | rights | copyright | provenance | assertion | content\ domain | short\w* | abbrev\w*
    | counts? | scores? | rank | levels? | volume | vol | issue | pages? | versions?
    | years? | jahr | annee | ano | months? | dates? | datum | created | updated? | modified
    | lang | languages? | sprache | langue | idioma | types? | format | status | is | has )\b"""


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("MeSH", "mesh"))
    letters = (c for c in unicodedata.normalize("NFD", spaced.lower()) if not "\u0300" <= c <= "\u036f")
    return " ".join(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", "".join(letters))))


def is_of_other_things(name: str) -> bool:
    """Whether this is the name of authors, a journal, a date or the like."""
    words = _words(name.replace("_source.", ""))  # where Elasticsearch keeps a document
    return bool(re.search(_OF_OTHER_THINGS, words, re.VERBOSE))


@lru_cache(maxsize=4096)
def named_like(field: str, name: str) -> bool:
    if field in _WHOLE_NAMES:
        return bool(re.fullmatch(_WHOLE_NAMES[field], _words(name), re.VERBOSE))
    return bool(re.search(_NAMES[field], _words(name), re.VERBOSE)) and not is_of_other_things(name)


@lru_cache(maxsize=4096)
def named_like_deletion(name: str) -> bool:
    return bool(re.search(f"{_DELETION}|{_STATUS}", _words(name)))


def says_deleted(name: str, value: object) -> bool:
    """Whether a value under such a name marks its record as gone: `withdrawn` is true, or `status` is "deleted"."""
    try:
        is_set = flag(value)
    except ValueError:
        return False
    return is_set and (means_deleted(str(value)) or bool(re.search(_DELETION, _words(name))))


def could_hold(field: str, texts: Sequence[str]) -> bool:
    """Whether a field could have these values, one per paper. This is the test for a name that fits."""
    if field == "id":
        return len(set(texts)) > 0.9 * len(texts) and median(map(_length_in_words, texts)) <= 3
    if field in ("abstract", "body"):
        return median(map(_length_in_words, texts)) >= (3 if field == "abstract" else 300)
    return field != "title" or median(map(len, texts)) > 3


def valued_like(field: str, texts: Sequence[str], papers: int) -> bool:
    """Whether these values, of so many papers, would suggest the field under any name."""
    words = median(map(_length_in_words, texts))
    distinct = len(set(texts))
    if field == "id":
        return 1 < distinct == papers and all(re.fullmatch(r"\S{0,80}\d\S{0,80}", text) for text in texts)
    if field == "title":
        return distinct > 0.8 * papers and 3 <= words <= 30 and not any(";" in text for text in texts)
    if field == "abstract":
        return distinct > 0.8 * len(texts) and words >= 12 and median(map(_lower_case_share, texts)) > 0.6
    if field == "labels":
        is_listed = any(re.search("[;|]", text) for text in texts)
        is_named = all(re.search(r"[^\W\d]|\d\.\d", text) and not text.startswith("http") for text in texts)
        return is_named and words < 12 and (is_listed or 1 < distinct <= 0.7 * len(texts))
    return False


def _length_in_words(text: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    return len(text.split()) + len(re.findall("[\u3040-\u9fff]{2}", text))


def _lower_case_share(text: str) -> float:
    """Sentences are mostly in lower case. Names, addresses and references are not."""
    words = text.split()
    return sum(word[0].isalpha() and not word[0].isupper() for word in words) / len(words)


def field_option(field: str, name: str) -> str:
    """The option that takes this name, ready to paste into a shell."""
    # A heading may hold a line break. Headings match whatever their spacing.
    mapping = f"{field}=" + "".join(letter if letter.isprintable() else " " for letter in name)
    is_one_word = re.fullmatch(r"[\w.@/:=-]+", mapping)  # shlex would quote accented letters too
    return f"--field {mapping if is_one_word else shlex.quote(mapping)}"
