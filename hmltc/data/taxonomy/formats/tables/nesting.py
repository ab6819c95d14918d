"""Signs that a flat list's codes stand for a tree which was not read."""

import re
from collections import Counter
from collections.abc import Sequence

from hmltc.data.taxonomy.formats.tables.codes import are_serial, implied_parents

_SAMPLE = 2000
_NESTED_SHARE = 0.8
_MAX_CODE_LENGTH = 200
_NUMBERED = re.compile(r"(\D*)([0-9]{1,18})")
_DOTTED = re.compile(r"(\w[\w-]*)\.[\w.-]+")


def nesting_evidence(codes: Sequence[str]) -> str | None:
    """Why these codes look nested, as a clause. None if they do not."""
    sample = [code for code in codes[:: len(codes) // _SAMPLE + 1] if len(code) < _MAX_CODE_LENGTH]
    if len(sample) < 2:
        return None
    if example := _implied_link(codes[:_SAMPLE]) or _prefix_link(sample, set(codes)):
        return f"its codes look nested ({example[0]} under {example[1]})"
    stems = Counter(dotted[1] for code in sample if (dotted := _DOTTED.fullmatch(code)))
    shared = {stem: count for stem, count in stems.items() if count > 1}
    if 2 * sum(shared.values()) > len(sample):
        return f"its codes look nested (several start with {min(shared) + '.'!r}, and no topic is {min(shared)!r})"
    return None


def _implied_link(codes: Sequence[str]) -> tuple[str, str] | None:
    is_three_digits = all(len(code) == 3 and code.isdigit() for code in codes)
    parents = implied_parents(dict.fromkeys(codes), is_dewey=is_three_digits and codes[0].endswith("0"))
    return next(
        ((code, above[-1]) for code, above in parents.items() if above and above[-1] in parents), None
    )


def _prefix_link(sample: Sequence[str], codes: set[str]) -> tuple[str, str] | None:
    """A code and another that it starts with, if nearly all but the shortest have one."""
    numbered = [found for code in sample if (found := _NUMBERED.fullmatch(code))]
    if len(numbered) == len(sample) and are_serial([int(found[2]) for found in numbered], len(codes)):
        return None
    shortest = min(map(len, sample))
    longer = [code for code in sample if len(code) > shortest]
    links = []
    for code in longer:
        # Among random numbers, most start with some one-digit number that is there too.
        least = max(len(code) - 2, 1) if code.isdigit() else 1
        prefixes = (code[:length] for length in range(len(code) - 1, least - 1, -1))
        if parent := next(filter(codes.__contains__, prefixes), None):
            links.append((code, parent))
    return links[0] if len(links) > 1 and len(links) >= _NESTED_SHARE * len(longer) else None
