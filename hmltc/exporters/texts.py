"""Whole columns as JSON or CSV, without a Python loop per paper."""

import json

import pyarrow as pa
import pyarrow.compute as pc


def concat(*pieces: "pa.StringArray | str") -> pa.StringArray:
    return pc.binary_join_element_wise(*pieces, "")


def json_text(text: str | None) -> str:
    """Also escapes the characters that some readers take for the end of a line."""
    written = json.dumps(text, ensure_ascii=False)
    return written.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def json_texts(texts: pa.StringArray) -> pa.StringArray:
    is_hard = pc.match_substring_regex(texts, r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]').fill_null(False)
    escaped = pa.array(map(json_text, texts.filter(is_hard).to_pylist()), pa.string())
    return pc.replace_with_mask(concat('"', texts, '"'), is_hard, escaped).fill_null("null")


def json_scalars(values: pa.Array) -> pa.StringArray:
    """Of texts, numbers or booleans."""
    return json_texts(values) if values.type == pa.string() else values.cast(pa.string()).fill_null("null")


def plain_texts(values: pa.Array) -> pa.StringArray:
    """With nothing for null."""
    return values.cast(pa.string()).fill_null("")


def csv_cells(texts: pa.StringArray) -> pa.StringArray:
    """RFC 4180. Semicolons and tabs are quoted too, since spreadsheets may split at them."""
    quoted = concat('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(texts, r'[",;\t\r\n]'), quoted, texts)
