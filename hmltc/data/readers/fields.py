"""Which of a file's columns or keys hold a paper's fields, and rows as records."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from hmltc.core.errors import InputError, choices_hint
from hmltc.data.metadata import parse_classes
from hmltc.data.paper_fields import LIST_FIELDS, METADATA_FIELDS, OPTIONAL_FIELDS
from hmltc.data.readers import values
from hmltc.data.readers.base import FIELDS, Record, Sampled, Source, Survey, about_some, rejected
from hmltc.data.readers.columns import Column, Row, Rule, as_found, flattened
from hmltc.data.readers.kept import first_text, is_own_field
from hmltc.data.readers.layouts import CLASS_COLUMNS, HMLTC, PLAIN, WOS_TAGS, Layout, key_of, layout_of
from hmltc.data.readers.lookalikes import field_option, named_like, named_like_deletion, says_deleted
from hmltc.data.readers.translations import TaggedText, choose_texts

_CONVERTERS: dict[str, values.Converter] = {
    "id": values.code,
    "title": values.prose,
    "abstract": values.sections,
    "deleted": values.flag,
}
_DERIVED_KEYWORDS_NOTE = (
    "have keywords that were made from their topics, so only the topics are read, as labels. "
    "To read the keywords instead, add --field labels="
)
_OWN_TOPICS_NOTE = "have topics that hmltc gave them, which are not taken as labels."
_LANGUAGES_NOTE = "have texts in several languages, of which the title's is read."
_DELETION_NOTE = "have a value under {!r} that looks like a deletion, and is not heeded. To heed it, add {}"
_RIVALS = {"keywords": ("labels",), "abstract": ("body",)}
_OF_AN_INDEX = {"topics", "ranking", "model"}
_OF_A_TAXONOMY = {
    "parent",
    "parents",
    "parentid",
    "broader",
    "preflabel",
    "notation",
    "topicname",
    "treenumber",
    "subfieldid",
}


class WrongColumnsError(InputError):
    """A table's columns, or a JSON file's keys, are not those of papers."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


class Binding:
    """A layout, and the user's choices, applied to one set of names."""

    def __init__(
        self,
        names: Sequence[str],
        chosen: Mapping[str, str],
        item_type: str | None = None,
        keep: Mapping[str, str] | None = None,
    ) -> None:
        self.names = names
        self._chosen = chosen
        self._by_key: dict[str, list[str]] = {}
        for name in names:
            self._by_key.setdefault(key_of(name), []).append(name)
        self.layout: Layout = layout_of(self._by_key, item_type)
        self._chosen_rules = {field: self._chosen_rule(field, wanted) for field, wanted in chosen.items()}
        self.rules = {field: rule for field in FIELDS if (rule := self._rule(field)).columns}
        self.notes = self._drop_machine_made()
        has_only_ids = self.rules.keys() - METADATA_FIELDS == {"id"}
        if has_only_ids and "topic" in self._by_key and "labels" not in chosen:
            # In a table of labels, as hmltc exports it. Beside a title, `topic` may be anything.
            self.rules["labels"] = Rule(self._columns("labels", "topic"), joined=False)
        # Lists of anything at all have authors and dates, so those do not show what a file holds.
        self.main_fields = self.rules.keys() - METADATA_FIELDS
        self.doi = self._name_of(self.layout.doi)
        self._local_id = self._name_of(self.layout.local_id or "") if "id" not in chosen else None
        self._direct = self._name_of("direct") if self.layout is HMLTC and "labels" not in chosen else None
        self._getters = [(field, rule.getter(field)) for field, rule in self.rules.items()]
        used = {column.name for rule in self.rules.values() for column in rule.columns}
        self.unused = [name for name in names if name not in used]
        self._deletion_lookalikes = [name for name in self.unused if named_like_deletion(name)]
        self._kept = {name: self._kept_columns(wanted) for name, wanted in (keep or {}).items()}
        self.kept_names = list(
            dict.fromkeys(column.name for found in self._kept.values() for column in found)
        )

    def _drop_machine_made(self) -> list[str]:
        """Leave out what software made of the papers or of their labels, unless the user named it. Gives notes."""
        has_topics = "topic" in str(self.rules.get("labels", ""))
        if has_topics and self.layout.has_keywords_from_labels and "keywords" not in self._chosen:
            return [_DERIVED_KEYWORDS_NOTE] if self.rules.pop("keywords", None) else []
        # Without texts, an export is a table of labels or corrections, which somebody means to be used.
        is_own_export = self._by_key.keys() >= _OF_AN_INDEX and bool(
            self.rules.keys() & {"title", "abstract"}
        )
        if has_topics and is_own_export and "labels" not in self._chosen:
            del self.rules["labels"]
            return [_OWN_TOPICS_NOTE]
        return []

    def _kept_columns(self, wanted: str) -> list[Column]:
        if is_own_field(wanted):
            return []
        return [Column(column.name, as_found, column.inner) for column in self._columns("title", wanted)]

    def kept(self, row: Row) -> list[str | None]:
        return [
            first_text(name, (column.value(row) for column in columns))
            for name, columns in self._kept.items()
        ]

    def _name_of(self, key: str) -> str | None:
        return self._by_key[key][0] if key and key in self._by_key else None

    def _rule(self, field: str) -> Rule:
        if field in self._chosen:
            return self._chosen_rules[field]
        if field == "id":
            return self._id_rule()
        if field in OPTIONAL_FIELDS:
            return self._optional_rule(field)
        if field in ("labels", "deleted") and field in self._by_key:  # Someone added it to an export.
            return Rule(self._columns(field, field), joined=False)
        keys = self.layout.fields.get(field, "")
        found = self._present(field, keys.replace("+", " ").split())
        used = found[:1] if self.layout is PLAIN else found
        if not found and self.layout is not PLAIN and field in ("abstract", "deleted", *LIST_FIELDS):
            plain = [key for key in PLAIN.fields[field].split() if key not in self.layout.fields.values()]
            used = self._present(field, plain)[:1]
        translated = field in LIST_FIELDS and any(len(columns) > 1 for columns in used)
        return Rule(sum(used, ()), joined="+" in keys or translated)

    def _id_rule(self) -> Rule:
        """Each record takes the first of the columns of ids that it has a value in."""
        keys = self.layout.fields["id"].split()
        if self.layout is not WOS_TAGS:  # Web of Science's ID holds keywords.
            added = [] if "id" in keys else ["id"]
            keys = [*added, *keys, *PLAIN.fields["id"].split()]
        return Rule(sum(self._present("id", list(dict.fromkeys(keys))), ()), joined=False)

    def _optional_rule(self, field: str) -> Rule:
        """Each record takes the first column that it has a value in: the layout's own, and then a plain one."""
        if field == "classes":  # Each column holds another scheme, so all of them count.
            return Rule(sum(self._present(field, list(CLASS_COLUMNS)), ()), joined=True)
        keys = f"{self.layout.fields.get(field, '')} {PLAIN.fields.get(field, field)}".split()
        return Rule(sum(self._present(field, list(dict.fromkeys(keys))), ()), joined=False)

    def _present(self, field: str, keys: Sequence[str]) -> list[tuple[Column, ...]]:
        """For each of these keys that the file has, its columns: one, or one per language.

        A column that the user named for the labels is no evidence, and none is read twice.
        """
        rivals = FIELDS if field in OPTIONAL_FIELDS else _RIVALS.get(field, ())
        rules = [rule for rival, rule in self._chosen_rules.items() if rival in rivals]
        taken = {str(column) for rule in rules for column in rule.columns}
        found = (self._columns(field, key) for key in keys)
        return [columns for columns in found if columns and taken.isdisjoint(map(str, columns))]

    def _chosen_rule(self, field: str, wanted: str) -> Rule:
        if not wanted.strip():
            return Rule((), joined=False)
        if columns := self._columns(field, wanted):
            return Rule(columns, joined=field in LIST_FIELDS)
        parts = [self._columns(field, name.strip()) for name in wanted.split("+")]
        return Rule(sum(parts, ()) if all(parts) and field != "deleted" else (), joined=True)

    def _columns(self, field: str, wanted: str) -> tuple[Column, ...]:
        names = self._by_key.get(key_of(wanted), [])
        if wanted in names and (field == "id" or wanted.endswith("]")):
            names = [wanted]
        if names:
            return tuple(Column(name, self._converter(field, key_of(name))) for name in names)
        outer, *inner = wanted.split(".")
        if inner and outer in self.names:
            return (Column(outer, self._converter(field, key_of(wanted)), tuple(inner)),)
        return ()

    def _converter(self, field: str, key: str) -> values.Converter:
        split = self.layout.split if "." in key else None
        if key in self.layout.converters and key in self.layout.fields.get(field, "").split():
            return self.layout.converters[key]
        if field in OPTIONAL_FIELDS:
            parse = OPTIONAL_FIELDS[field]
            if field == "classes":
                parse = partial(parse_classes, scheme=CLASS_COLUMNS.get(key, key.rpartition(".")[2]))
            return partial(_split_first, split, parse) if split else parse
        if field == "abstract" and key == "abstractinvertedindex":
            return values.uninverted
        if field == "id" and key in ("doi", "pmid"):
            return values.registered_id
        if field not in LIST_FIELDS:
            return _CONVERTERS[field]
        usual = values.categories if key == "categories" else values.label_list
        return partial(values.entries, field, split or usual)

    def described(self) -> dict[str, str]:
        return {field: str(rule) for field, rule in self.rules.items()}

    def record(self, row: Row, line: int) -> Record:
        try:
            record = {field: get(row) for field, get in self._getters}
        except ValueError as error:
            names = (rule.columns[0].name for rule in self.rules.values())
            return self.reject(row, line, str(error), ascii({name: row.get(name) for name in names}))
        record["line"] = line
        notes = self.notes
        if type(record.get("title")) is dict or type(record.get("abstract")) is dict:
            choice = choose_texts(_tagged(record.get("title")), _tagged(record.get("abstract")))
            record["title"] = next(iter(choice.titles), None)
            record["abstract"] = next(iter(choice.abstracts), None)
            notes = [*notes, _LANGUAGES_NOTE] if choice.has_other_languages else notes
        for name in self._deletion_lookalikes:
            if says_deleted(name, row.get(name)) and "deleted" not in self._chosen:
                notes = [*notes, _DELETION_NOTE.format(name, field_option("deleted", name))]
        if notes:
            record["notes"] = notes
        if self.doi and isinstance(doi := row.get(self.doi), str) and doi.isprintable():
            record["doi"] = doi
        if self.kept_names:
            record["kept"] = self.kept(row)
        if self._local_id:
            record["local_id"] = True
        if self._direct and str(row.get(self._direct)).lower() == "false":
            record["labels"] = []  # The topic is there only as an ancestor.
        return record

    def reject(self, row: Row, line: int, problem: str, excerpt: str) -> Record:
        """A reject that carries the row's id, if the cells that are given settle it."""
        id_ = None
        if "id" in self.rules:
            with suppress(ValueError):
                id_ = self.rules["id"].value(row)
        return rejected(line, problem, excerpt, id_, local_id=self._local_id is not None)

    def problem(self, paths: Sequence[str] = ()) -> str | None:
        """Why these are not the names of a file of papers. `paths` also name what lies within objects."""
        names = paths or self.names
        for field, wanted in self._chosen.items():
            if wanted.strip() and field not in self.rules:
                return f"has no {wanted!r} to take as {field}. {choices_hint(wanted, names)}"
        if self._is_taxonomy():
            return "is a taxonomy, not a file of papers. If it does hold papers, add --field title=NAME."
        if not self.main_fields - {"id"}:
            return f"has no title, abstract or labels. {self._advice(names)}"
        if self.main_fields == {"labels"}:
            return f"has no id, title or abstract. {self._advice(names)}"
        return None

    def _advice(self, names: Sequence[str]) -> str:
        listed = ", ".join(name[:40] for name in names[:30])
        likely: dict[str, str] = {}
        for field in ("id", "title", "abstract", "labels"):
            fitting = [name for name in names if named_like(field, name) and name not in likely]
            if fitting and field not in self.rules:
                likely[fitting[0]] = field_option(field, fitting[0])
        example = f" (perhaps {' '.join(likely.values())})" if likely else ""
        return (
            f"It has: {listed}. Name them with --field FIELD=COLUMN{example} or, if it is a taxonomy, "
            "give it as --taxonomy."
        )

    def _is_taxonomy(self) -> bool:
        keys = self._by_key.keys()
        if self._chosen.keys() - METADATA_FIELDS or self.layout is not PLAIN or keys & {"abstract", "labels"}:
            return False
        return bool(keys & _OF_A_TAXONOMY) or keys == {"code", "text", "description"}


def _split_first(split: values.Split, parse: values.Converter, cell: Any) -> Any:
    return parse(split(cell) if isinstance(cell, str) else cell)


def _tagged(text: Any) -> list[TaggedText]:
    by_language = text if isinstance(text, dict) else {"": text or ""}
    return [TaggedText(language, text) for language, text in by_language.items()]


def survey(rows: Iterable[tuple[Binding, Row]], fields: Mapping[str, str]) -> Survey:
    """What these rows hold beside the fields that were taken from them."""
    papers = []
    unused: dict[str, None] = {}
    id_columns: dict[str, None] = {}
    layout = PLAIN
    names: dict[str, None] = {}
    remarks: dict[str, None] = {}
    for binding, row in rows:
        names |= dict.fromkeys(binding.names)
        record = binding.record(row, 0)
        remarks |= dict.fromkeys(record.get("notes", ()))
        if record.get("problem") or record.get("deleted"):
            continue
        # Class numbers may serve as labels, so the notes still offer them.
        used = {str(c) for field, rule in binding.rules.items() if field != "classes" for c in rule.columns}
        if _DERIVED_KEYWORDS_NOTE in binding.notes:
            used |= {name for name in row if name.startswith("keywords")}
        if _OWN_TOPICS_NOTE in binding.notes:
            used |= {"topics", "direct", "ranking"}
        texts = flattened(row, without=used)
        unused |= dict.fromkeys(texts)
        papers.append(Sampled(record, partial(_texts_under, texts)))
        layout = binding.layout
        if record.get("id"):
            id_columns[binding.rules["id"].source_of(row)] = None
    fields = dict(fields)
    if id_columns:
        fields["id"] = " or ".join(id_columns)
    elif papers:
        fields.pop("id", None)
    is_known = layout.name != PLAIN.name
    return Survey(
        papers, fields, list(unused), layout.alternatives, is_known, about_some(remarks), list(names)
    )


def _texts_under(texts: Mapping[str, list[str]], name: str) -> list[str]:
    return texts.get(name, [])


def bind(source: Source, names: Sequence[str]) -> Binding:
    """The binding for a table's headings, or the reason why there is none."""
    binding = Binding(names, source.chosen, keep=source.keep)
    if problem := binding.problem():
        raise WrongColumnsError(f"{source.file} {problem}", names)
    for field, rule in binding.rules.items():
        for column in rule.columns[:1] if field == "id" else rule.columns:
            if field not in OPTIONAL_FIELDS and names.count(column.name) > 1:
                raise InputError(f"{source.file} has two columns named {column.name!r}. Rename one.")
    return binding
