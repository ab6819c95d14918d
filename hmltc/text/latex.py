"""LaTeX's accents, symbols and font changes as plain text. Mathematics is left as it is."""

import re
import unicodedata

_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdckb",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328\u0331",
        strict=True,
    )
)
_SYMBOLS = {
    "ss": "ß",
    "ae": "æ",
    "AE": "Æ",
    "oe": "œ",
    "OE": "Œ",
    "aa": "å",
    "AA": "Å",
    "o": "ø",
    "O": "Ø",
    "l": "ł",
    "L": "Ł",
    "i": "ı",
    "textendash": "–",
    "textemdash": "—",
    "textquoteleft": "‘",
    "textquoteright": "’",
    "textquotesingle": "'",
    "textquotedbl": '"',
    "textquotedblleft": "“",
    "textquotedblright": "”",
    "textless": "<",
    "textgreater": ">",
    "textcopyright": "©",
    "copyright": "©",
    "textregistered": "®",
    "texttrademark": "™",
    "textdegree": "°",
    "texttimes": "×",
    "textpm": "±",
    "textmu": "µ",
    "textasciitilde": "~",
}
_STYLES = "emph|mbox|underline|text(?:bf|it|rm|sc|sf|sl|tt|normal|subscript|superscript)"
_SWITCHES = "em|it|bf|rm|sc|sf|sl|tt|itshape|bfseries"
_SYMBOL = "|".join(_SYMBOLS)

# For RE2. It finds every text that `plain_latex` would change.
LATEX = (
    rf"""\\(?:[`'^~=."%&_#$]|[uvHckrdb][ {{]|(?:{_SYMBOL})(?:[^A-Za-z]|$)|(?:{_STYLES})\s*\{{)"""
    rf"|\{{\\(?:{_SWITCHES})[^A-Za-z]"
)
# A span gives up at the next opening mark, so that unclosed ones cost one pass in all.
MATH = (
    r"\$\$(?:[^$\\]++|\\.)++\$\$|\$(?:[^$\\]++|\\.)++\$"
    r"|\\\((?:[^\\]++|\\[^()])*+\\\)|\\\[(?:[^\\]++|\\[^][])*+\\\]"
)
_TIE = re.compile(r"(?<![\s(/=])~")  # After a space or a bracket, it means "about".
_TOKEN = re.compile(
    rf"""[^$\\{{}}]++|{MATH}
    |(?P<wrapped>\{{)?\\(?:
        (?P<accent>[`'^~=."]|[uvHckrdb](?=\ ?\{{|\ ))(?:(?<![.=])\ )?
            (?P<braced>\{{)?(?:(?P<letter>[A-Za-z])|\\(?P<dotless>[ij])(?![A-Za-z])(?:\{{\}}|\ )?)(?(braced)\}})
        |(?P<symbol>{_SYMBOL})(?![A-Za-z])(?:\{{\}}|\ )?
        |(?P<escaped>[%&_\#$])
    )(?(wrapped)\}})
    |(?P<style>\\(?:{_STYLES})\s*+\{{|\{{\\(?:{_SWITCHES})(?![A-Za-z])\ ?)
    |(?P<argument>\\[A-Za-z]++\{{)|\\(?P<brace>[{{}}])|\\.|(?P<open>\{{)|(?P<close>\}})""",
    re.VERBOSE | re.DOTALL,
)


def plain_latex(text: str, *, ungroup: bool = False) -> str:
    """With `ungroup`, BibTeX's ties and bare braces go too. In other formats, braces are sets."""
    closers: list[str] = []
    argument_end = -1

    def replace(token: re.Match[str]) -> str:
        nonlocal argument_end
        if not (kind := token.lastgroup):
            return _TIE.sub(" ", token[0]) if ungroup and token[0][0] not in "$\\" else token[0]
        if kind == "close":
            closer = closers.pop() if closers else "}"
            argument_end = token.end() if closer else -1
            return closer
        if kind in ("style", "argument", "open"):
            goes = kind == "style" or (kind == "open" and ungroup and token.start() != argument_end)
            closers.append("" if goes else "}")
            return "" if goes else token[0]
        if kind == "brace":
            return token["brace"] if ungroup else token[0]
        return _character(token)

    return _TOKEN.sub(replace, text)


def _character(token: re.Match[str]) -> str:
    if token["accent"]:
        return unicodedata.normalize("NFC", (token["letter"] or token["dotless"]) + _ACCENTS[token["accent"]])
    return token["escaped"] or _SYMBOLS[token["symbol"]]
