"""JSON documents whose one object holds many papers, in a shape that would pass for a single paper."""

from collections.abc import Callable
from typing import Any

from hmltc.data.readers.fields import Binding
from hmltc.data.readers.translations import MAX_TRANSLATIONS

_FROM_PANDAS = 'Save it with an object per paper, as pandas does with to_json(orient="records", lines=True).'
_KEYS_SHOWN = 3


def other_shape(document: dict[str, Any], binding_of: Callable[[dict[str, Any]], Binding]) -> str | None:
    """What such a document is, as the end of a sentence. None if it may be a paper, or an envelope."""
    binding = binding_of(document)
    if _is_by_column(document, binding):
        return f"a table in JSON that keeps its columns apart. {_FROM_PANDAS}"
    if binding.main_fields:
        return None

    def is_paper(value: Any) -> bool:
        return isinstance(value, dict) and bool(binding_of(value).rules.keys() & {"title", "abstract"})

    lists = [
        key for key, value in document.items() if isinstance(value, list) and any(map(is_paper, value[:1]))
    ]
    if len(lists) > 1:
        return f"JSON with several lists of papers ({_listed(lists)}). Save each list as a file of its own."
    keys = [key for key, value in document.items() if is_paper(value)]
    if len(keys) == len(document) > 1:
        return (
            f"JSON with a paper under each key ({_listed(keys)}). Make it a list, with the keys as ids: "
            "jq -c 'to_entries[] | {id: .key} + .value'"
        )
    return None


def _is_by_column(document: dict[str, Any], binding: Binding) -> bool:
    lengths = {}
    for field, rule in binding.rules.items():
        if field not in binding.main_fields:
            continue
        value = document[rule.columns[0].name]
        is_numbered = isinstance(value, dict) and all(map(str.isdigit, value))
        if not isinstance(value, list) and not is_numbered:
            return False
        lengths[field] = len(value)
    if len(lengths) < 2 or len(set(lengths.values())) > 1:
        return False
    # One paper may have a few titles and as many abstracts, but it has one id.
    return max(lengths.values()) > (1 if "id" in lengths else MAX_TRANSLATIONS)


def _listed(keys: list[str]) -> str:
    return ", ".join(repr(key[:40]) for key in keys[:_KEYS_SHOWN])
