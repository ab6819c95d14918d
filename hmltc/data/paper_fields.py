"""The one table of a paper's fields. Every schema, `--field` and the keys that `predict` takes derive from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from hmltc.data.metadata import parse_authors, parse_classes, parse_full_text, parse_name, parse_year
from hmltc.data.text.clean import clean_abstracts, clean_full_texts, clean_lists, clean_text

_TEXT = pa.string()
_LIST = pa.list_(pa.string())


class PaperField(NamedTuple):
    type: pa.DataType
    clean: Callable[[pa.Array], pa.Array] | None = None  # from the text in a file to plain text
    # A field that has this is optional: it turns any value into the field's type, and never fails.
    parse: Callable[[Any], Any] | None = None


FIELDS = {
    "id": PaperField(_TEXT),
    "title": PaperField(_TEXT, clean_text),
    "abstract": PaperField(_TEXT, clean_abstracts),
    "keywords": PaperField(_LIST, clean_lists),
    "labels": PaperField(_LIST),
    "authors": PaperField(_LIST, clean_lists, parse_authors),
    "venue": PaperField(_TEXT, clean_text, parse_name),
    "publisher": PaperField(_TEXT, clean_text, parse_name),
    "year": PaperField(pa.int32(), parse=parse_year),
    "classes": PaperField(_LIST, parse=parse_classes),
    "body": PaperField(_TEXT, clean_full_texts, parse_full_text),
}

SCHEMA = pa.schema([(name, field.type) for name, field in FIELDS.items()])
LIST_FIELDS = tuple(name for name, field in FIELDS.items() if field.type == _LIST)

TEXT_COLUMNS = ("title", "abstract", "keywords")
"""What every model reads. Indexes store a hash of just these, so a new field never joins them."""

OPTIONAL_FIELDS = {name: field.parse for name, field in FIELDS.items() if field.parse}
"""The fields that a model may use or not, each with its parser."""

METADATA_FIELDS = tuple(name for name in OPTIONAL_FIELDS if name != "body")
"""The optional fields that are no text: a record with only these is no paper."""
