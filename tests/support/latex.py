"""The grammar of `hmltc.data.text.latex` as one regular expression: the oracle of its kernels."""

import re
import unicodedata

from hmltc.data.text.clean import MATH
from hmltc.data.text.latex import _ACCENTS, _SYMBOLS

_STYLES = "emph|mbox|underline|text(?:bf|it|rm|sc|sf|sl|tt|normal|subscript|superscript)"
_SWITCHES = "em|it|bf|rm|sc|sf|sl|tt|itshape|bfseries"
_SYMBOL = "|".join(_SYMBOLS)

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


def plain_latex_by_regex(text: str, *, ungroup: bool = False) -> str:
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
