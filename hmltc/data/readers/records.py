"""Reading any source part by part, with the rules that hold for every format."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hmltc.core.errors import InputError
from hmltc.data.class_numbers import numbers_in_scheme
from hmltc.data.ids import comparable_ids, trimmed_ids
from hmltc.data.paper_fields import TEXT_COLUMNS
from hmltc.data.papers import Papers
from hmltc.data.readers.base import RECORDS, Part, Source
from hmltc.data.readers.formats import FORMATS
from hmltc.data.text.clean import MAX_CHARACTERS, clean_for_ids, clean_lists, clean_text

CHECKED = pa.schema([*RECORDS, ("made_id", pa.bool_()), ("cut", pa.bool_())])

_DOI = r"(?P<doi>10\.\d+(?:\.\d+)*/\S+)"
_GLOBAL_ID = r"^(?:https?://|urn:|10\.\d+/|WOS:|ISI:)"  # Some exporters use these as citation keys.


def changed_error(file: object) -> InputError:
    return InputError(
        f"{file} changed while it was being read, so nothing was published. Run again once it is complete."
    )


def split_sources(sources: Sequence[Source], size: int) -> list[Part]:
    return [part for source in sources for part in FORMATS[source.format].split(source, size)]


def read_part(part: Part) -> Iterator[pa.RecordBatch]:
    """Batches of `CHECKED` records.

    A record that is not rejected has an id, without spaces round it. A rejected one has its id or null.
    `doi` is bare and in lower case.
    """
    for records in FORMATS[part.source.format].read(part):
        columns = dict(zip(RECORDS.names, records.columns, strict=True))
        ids = trimmed_ids(records["id"])
        columns["id"] = ids
        columns["deleted"] = records["deleted"].fill_null(False)
        columns["local_id"] = _is_local(ids, records["local_id"].fill_null(False))
        columns["doi"] = pc.struct_field(pc.extract_regex(pc.utf8_lower(records["doi"]), _DOI), "doi")
        columns["cut"] = pc.or_(_too_long(records["title"]), _too_long(records["abstract"]))
        if scheme := part.source.label_scheme:
            columns["labels"] = numbers_in_scheme(records["classes"], scheme)
        yield pa.record_batch(columns | _with_made_ids(records, ids), schema=CHECKED)


def _is_local(ids: pa.StringArray, marked: pa.BooleanArray) -> pa.BooleanArray:
    if not marked.true_count:
        return marked
    return pc.and_not(marked, pc.match_substring_regex(ids, _GLOBAL_ID).fill_null(True))


def _too_long(texts: pa.StringArray) -> pa.BooleanArray:
    long = pc.greater(pc.binary_length(texts), MAX_CHARACTERS).fill_null(False)
    return pc.greater(pc.utf8_length(texts), MAX_CHARACTERS).fill_null(False) if long.true_count else long


def _with_made_ids(records: pa.RecordBatch, ids: pa.StringArray) -> dict[str, pa.Array]:
    """A record without an id gets one from its text. With no text either, it is rejected."""
    lacking = pc.and_(ids.is_null(), records["problem"].is_null())
    if not lacking.true_count:
        return {"made_id": lacking}
    papers = _cleaned_for_ids(records)
    usable = pc.and_not(pa.array(papers.has_text()), records["deleted"].fill_null(False))
    made = pc.and_(lacking, usable)
    text_ids = pa.array([f"text:{digest.hex()[:24]}" for digest in _digests(papers)])
    problem = "no id, and no text to make one from"
    return {
        "id": pc.if_else(made, text_ids, ids),
        "problem": pc.if_else(pc.and_not(lacking, usable), problem, records["problem"]),
        "made_id": made,
    }


def _cleaned_for_ids(records: pa.RecordBatch) -> Papers:
    """Indexes hold the ids that were made from this text, so the body counts only where there is no other."""
    raw = Papers.of(records)
    keywords = clean_lists(raw.keywords, clean_for_ids)
    papers = Papers.of(
        pa.table(
            {
                "title": clean_for_ids(raw.titles),
                "abstract": clean_for_ids(raw.abstracts),
                "keywords": keywords,
            }
        )
    )
    return papers.replace(abstract=pc.if_else(papers.has_text(), papers.abstracts, clean_for_ids(raw.bodies)))


def text_hashes(records: pa.RecordBatch, fields: Iterable[str] = TEXT_COLUMNS) -> np.ndarray:
    """A number per record that changes whenever one of these fields does. Indexes store it.

    A field beyond the title, abstract and keywords leaves the number as it is for the records that lack it. The body
    always counts where there is no other text, since every model then reads its start. With "lead" among the
    fields, it counts wherever there is no abstract.
    """
    fields = set(fields)
    present = sorted({*fields, "body"}.intersection(records.schema.names))
    papers = Papers.of(records.select(present))
    if "body" not in fields and papers.has("body").any():
        others = ["abstract"] if "lead" in fields else TEXT_COLUMNS
        has_other_text = np.logical_or.reduce([papers.has(name) for name in others])
        papers = papers.replace(body=pc.if_else(has_other_text, "", papers.bodies))
    hashes = np.frombuffer(b"".join(_digests(papers)), dtype="<i8")[::4]
    return hashes ^ _field_hashes(papers, [name for name in present if name not in TEXT_COLUMNS])


def _field_hashes(papers: Papers, names: Sequence[str]) -> np.ndarray:
    hashes = np.zeros(len(papers), np.uint64)
    for name in names:
        has_field = papers.has(name)
        if not has_field.any():
            continue
        values = papers.column(name).filter(has_field)
        texts = pc.binary_join(values, "\x1f") if pa.types.is_list(values.type) else values.cast(pa.string())
        hashes[has_field] += _hashes(pc.binary_join_element_wise(name, texts.fill_null(""), "\x1e"))
    return hashes.view(np.int64)


def local_identities(records: pa.RecordBatch) -> dict[str, pa.StringArray]:
    """The `doi` and the clean `title` of the records whose id is a local key, and null for the others.

    A MARC record's number with its agency, such as `(DLC)123`, tells it apart as well as a DOI, and stands for one.
    """
    is_local = records["local_id"]
    if not is_local.true_count:
        return dict.fromkeys(("doi", "title"), pa.nulls(len(records), pa.string()))
    titles = clean_text(records["title"].fill_null(""))
    qualified = pc.binary_join_element_wise("(", records["agency"], ")", records["id"], "")
    dois = pc.coalesce(qualified, records["doi"])
    return {"doi": pc.if_else(is_local, dois, None), "title": pc.if_else(is_local, titles, None)}


def record_keys(records: pa.RecordBatch) -> np.ndarray:
    """A number per record that is the same for the versions of one paper. A local id alone does not show that."""
    identities = local_identities(records)
    identity = pc.coalesce(identities["doi"], pc.utf8_lower(identities["title"]), "")
    keys = pc.binary_join_element_wise(comparable_ids(records["id"]).fill_null(""), identity, "\x1f")
    return _hashes(keys).view(np.int64)


def record_notes(records: pa.RecordBatch) -> list[str]:
    """What was passed over in any of these records, for `reading_notes`."""
    return pc.unique(records["notes"].flatten()).to_pylist()


def _hashes(texts: pa.StringArray) -> np.ndarray:
    encoded = texts.cast(pa.binary()).to_pylist()
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def _digests(papers: Papers) -> list[bytes]:
    keywords = pc.binary_join(papers.keywords, "\x1f").fill_null("")
    texts = pc.binary_join_element_wise(papers.titles, papers.abstracts, keywords, "\x1e")
    return [sha256(text).digest() for text in texts.cast(pa.binary()).to_pylist()]


def reject_text(file: str, line: int, problem: str) -> str:
    """A file that is one paper has no lines to speak of."""
    return f"{file}: {problem}" if problem.startswith("the PDF") else f"{file}, line {line}: {problem}"


def check_rejects(read: int, rejected: int, examples: list[str], most: float) -> None:
    """A single reject never stops a job, unless it is all there is."""
    if rejected > max(most * read, 1 if most and read > 1 else 0):
        raise InputError(
            f"{rejected:,} of {read:,} records are rejected, over the limit of {most:.0%}. "
            f"Mend the input, or raise --max-rejects. The first:\n  " + "\n  ".join(examples)
        )


def lines_before(parts: Sequence[Part], wanted: Collection[int]) -> list[int]:
    """For the parts with these numbers, how many lines of their file come before them.

    Counting may mean reading the file again, so it goes no further than is needed.
    """
    last = {parts[number].source.file: number for number in sorted(wanted)}
    before = [0] * len(parts)
    for number, part in enumerate(parts):
        if part.start and number <= last.get(part.source.file, -1):
            before[number] = before[number - 1] + FORMATS[part.source.format].lines(parts[number - 1])
    return before
