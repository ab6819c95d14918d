"""A random sample of an index's papers, with their texts. Of the others, only hashes are held."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core import progress
from hmltc.core.errors import InputError
from hmltc.data.papers import TEXT_COLUMNS, Papers, rebatch
from hmltc.data.readers.base import Part, Source
from hmltc.data.readers.records import read_part, text_hashes
from hmltc.index.index_versions import Version
from hmltc.index.stored_rows import read_rows

log = logging.getLogger(__name__)

_BATCH_ROWS = 32_768


@dataclass(frozen=True)
class IndexSample:
    papers: Papers  # under their ids in the index
    confidence: np.ndarray  # the rank score of each one's best place
    places: pa.StringArray  # the id of that place, or null
    population: int  # the index's papers whose text is in the inputs


def sample_index(version: Version, sources: Sequence[Source], size: int) -> IndexSample:
    """The papers whose texts have the lowest hashes, which makes the sample the same in any order of the files.

    Texts are matched to rows by that hash too, since papers that share a key have other ids in the index.
    """
    scored = [batch["text_hash"].drop_null().to_numpy() for batch in read_rows(version, ["text_hash"])]
    hashes, rows_per_hash = np.unique(np.concatenate([np.zeros(0, np.int64), *scored]), return_counts=True)
    is_in_inputs = np.zeros(len(hashes), dtype=bool)
    texts = _lowest_texts(_indexed_texts(sources, version.manifest["fields"], hashes, is_in_inputs), size)
    if texts is None:
        raise InputError(
            f"None of the papers of {version.index} is in the inputs. "
            "Give the files that classify read, with the same --format and --field."
        )
    rows = pa.concat_tables(_rows_with(version, texts["text_hash"].combine_chunks()))
    rows = rows.sort_by([("text_hash", "ascending"), ("id", "ascending")])
    rows = rows.take(pc.index_in(texts["text_hash"], value_set=rows["text_hash"].combine_chunks()))
    return IndexSample(
        papers=Papers.cleaned(texts.append_column("id", rows["id"])),
        confidence=rows["confidence"].to_numpy(),
        places=rows["place"].combine_chunks(),
        population=int(rows_per_hash[is_in_inputs].sum()),
    )


def _indexed_texts(
    sources: Sequence[Source], fields: Sequence[str], hashes: np.ndarray, is_found: np.ndarray
) -> Iterator[pa.Table]:
    """Each text that has one of these sorted hashes, once. Marks them in `is_found`."""
    passed_over = 0
    with progress.task("Reading the papers") as task:
        for records in (batch for source in sources for batch in read_part(Part(source))):
            is_paper = pc.and_not(records["problem"].is_null(), records["deleted"])
            papers = records.filter(is_paper.to_numpy(zero_copy_only=False) & Papers.of(records).has_text())
            own = text_hashes(papers, fields)
            positions = np.searchsorted(hashes, own)
            indexed = np.flatnonzero(np.searchsorted(hashes, own, side="right") > positions)
            passed_over += len(papers) - len(indexed) + len(records) - records["problem"].null_count
            indexed = indexed[np.unique(own[indexed], return_index=True)[1]]
            new = indexed[~is_found[positions[indexed]]]
            is_found[positions[new]] = True
            texts = Papers.of(papers).take(new).with_lead_as_abstract().table.select(TEXT_COLUMNS)
            yield texts.append_column("text_hash", pa.array(own[new]))
            task.advance(len(records))
            task.detail = f"{task.done:,.0f} read"
    if passed_over and is_found.any():
        log.warning(
            "Records passed over, since they cannot be read or classify has not seen their text: %s.",
            f"{passed_over:,}",
        )


def _lowest_texts(batches: Iterator[pa.Table], size: int) -> pa.Table | None:
    kept = None
    for batch in rebatch(batches, _BATCH_ROWS):
        both = batch if kept is None else pa.concat_tables([kept, batch])
        kept = both.take(np.argsort(both["text_hash"].to_numpy())[:size])
    return kept


def _rows_with(version: Version, hashes: pa.Int64Array) -> Iterator[pa.Table]:
    batches = read_rows(version, ["id", "text_hash", "ranking", "candidates"])
    for batch in rebatch(map(pa.table, batches), _BATCH_ROWS):
        rows = batch.filter(pc.is_in(batch["text_hash"], value_set=hashes))
        candidates = rows["candidates"].combine_chunks()
        confidence = np.zeros(len(rows), np.float32)
        paper_of_entry = pc.list_parent_indices(candidates).to_numpy()
        np.maximum.at(confidence, paper_of_entry, candidates.flatten().field("place").to_numpy())
        places = pa.array([next(iter(ranking), None) for ranking in rows["ranking"].to_pylist()], pa.string())
        yield pa.table(
            {"id": rows["id"], "text_hash": rows["text_hash"], "confidence": confidence, "place": places}
        )
