"""Reading any source part by part, with the rules that hold for every format."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.papers import Papers
from hmltc.readers.base import RECORDS, Part, Source
from hmltc.readers.formats import FORMATS
from hmltc.text.clean import MAX_CHARACTERS

CHECKED = pa.schema([*RECORDS, ("made_id", pa.bool_()), ("cut", pa.bool_())])


def split_sources(sources: Sequence[Source], size: int) -> list[Part]:
    return [part for source in sources for part in FORMATS[source.format].split(source, size)]


def read_part(part: Part) -> Iterator[pa.RecordBatch]:
    """Batches of `CHECKED` records: each has an id, or is rejected."""
    for records in FORMATS[part.source.format].read(part):
        columns = dict(zip(RECORDS.names, records.columns, strict=True))
        columns["deleted"] = records["deleted"].fill_null(False)
        columns["cut"] = pc.or_(_too_long(records["title"]), _too_long(records["abstract"]))
        yield pa.record_batch(columns | _with_ids(records), schema=CHECKED)


def _too_long(texts: pa.StringArray) -> pa.BooleanArray:
    long = pc.greater(pc.binary_length(texts), MAX_CHARACTERS).fill_null(False)
    return pc.greater(pc.utf8_length(texts), MAX_CHARACTERS).fill_null(False) if long.true_count else long


def _with_ids(records: pa.RecordBatch) -> dict[str, pa.Array]:
    """A record without an id gets one from its text. With no text either, it cannot be told from others."""
    blank = pc.equal(pc.utf8_trim_whitespace(records["id"].fill_null("")), "")
    lacking = pc.and_(blank, records["problem"].is_null())
    if not lacking.true_count:
        return {"made_id": lacking}
    papers = Papers.cleaned(records)
    usable = pa.array(papers.has_text() & ~records["deleted"].fill_null(False).to_numpy(zero_copy_only=False))
    made = pa.array([f"text:{digest.hex()[:24]}" for digest in _digests(papers)])
    return {
        "id": pc.if_else(pc.and_(lacking, usable), made, records["id"]),
        "problem": pc.if_else(
            pc.and_not(lacking, usable), "no id, and no text to make one from", records["problem"]
        ),
        "made_id": pc.and_(lacking, usable),
    }


def text_hashes(records: pa.RecordBatch) -> np.ndarray:
    """A number per record that changes whenever its title, abstract or keywords do."""
    return np.frombuffer(b"".join(_digests(Papers.of(records))), dtype="<i8")[::4].copy()


def _digests(papers: Papers) -> list[bytes]:
    keywords = pc.binary_join(papers.keywords, "\x1f").fill_null("")
    texts = pc.binary_join_element_wise(papers.titles, papers.abstracts, keywords, "\x1e")
    return [sha256(text).digest() for text in texts.cast(pa.binary()).to_pylist()]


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
