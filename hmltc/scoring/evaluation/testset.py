"""The labelled papers on which models are judged."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmltc.core.errors import InputError
from hmltc.core.folders import fingerprint, kind_of
from hmltc.core.storage import Location, PathLike
from hmltc.data.corpus import SPLITS, Corpus
from hmltc.data.files.source import content_stamp
from hmltc.data.ids import comparable_ids
from hmltc.data.papers import Papers
from hmltc.data.readers import stream_sources
from hmltc.data.readers.base import ReadOptions, Source
from hmltc.data.readers.class_labels import with_class_labels
from hmltc.data.readers.formats import find_label_tables, find_sources
from hmltc.data.readers.notes import reading_notes
from hmltc.data.readers.tally import latest_papers
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.scoring.evaluation.figures import LeftOut

_BATCH_SIZE = 4096


def _none_left_out() -> LeftOut:
    return {"learned": 0, "unlabelled": 0, "unknown_labels": 0, "duplicate": 0}


@dataclass
class TestSet:
    """A corpus's test split, or the papers of some files. With a table of labels, every paper that it names."""

    corpus: Corpus | None
    sources: Sequence[Source]
    label_sources: Sequence[Source]
    left_out: LeftOut = field(default_factory=_none_left_out)
    _unknown_labels: Counter[str] = field(default_factory=Counter)
    _notes: list[str] = field(default_factory=list)
    _digest_sum: int = 0  # over the papers that `batches` gave

    @classmethod
    def open(cls, inputs: Sequence[PathLike], labels: "PathLike | None", options: ReadOptions) -> "TestSet":
        label_sources = find_label_tables(labels)
        if len(inputs) == 1 and kind_of(Location.of(inputs[0])):
            return cls(Corpus.open(inputs[0]), [], label_sources)
        return cls(None, find_sources(inputs, options), label_sources)

    @property
    def fingerprint(self) -> str:
        papers = (
            self.corpus.fingerprint if self.corpus else content_stamp(source.file for source in self.sources)
        )
        return fingerprint(papers, content_stamp(source.file for source in self.label_sources))

    @property
    def scored(self) -> str:
        """Identifies the papers and labels that `batches` gave, whatever their order or their files."""
        return f"{self._digest_sum % 2**64:016x}"

    def batches(
        self, resolver: LabelResolver, is_learned: Callable[[Papers], np.ndarray]
    ) -> Iterator[Papers]:
        """The papers that have a known label and were not learned from. The rest are counted in `left_out`."""
        self.left_out = _none_left_out()
        self._unknown_labels = Counter()
        self._digest_sum = 0
        table = self._label_table()
        for papers in self._papers(resolver):
            if table is not None:
                given = [table.get(id_, []) for id_ in comparable_ids(papers.ids).to_pylist()]
                papers = papers.replace(labels=pa.array(given, papers.labels.type))
            papers = self._with_known_labels(papers, resolver)
            was_learned = is_learned(papers)
            self.left_out["learned"] += int(was_learned.sum())
            papers = papers.take(~was_learned)
            self._digest_sum += _digest(papers)
            if len(papers):
                yield papers

    def notes(self, resolver: LabelResolver) -> list[str]:
        """What `batches` passed over, other than whole papers."""
        notes = list(self._notes)
        if self._unknown_labels:
            examples = ", ".join(resolver.explain(label) for label, _ in self._unknown_labels.most_common(3))
            notes.append(
                f"Labels that name no topic of the model are not counted ({self._unknown_labels.total():,}, "
                f"such as {examples}). Write them as ids of its taxonomy to have them judged."
            )
        return notes

    def nothing_to_score(self) -> InputError:
        reasons = ", ".join(
            f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.left_out.items() if count
        )
        return InputError(
            f"No paper is left to evaluate on ({reasons or 'the test split has no labelled papers'}). "
            "Give labelled papers that the model has not learned from, as files or with --labels."
        )

    def _with_known_labels(self, papers: Papers, resolver: LabelResolver) -> Papers:
        known, unknown = resolver.resolve(papers.labels)
        self._unknown_labels.update(unknown.flatten().to_pylist())
        has_known = pc.list_value_length(known).to_numpy() > 0
        has_unknown = pc.list_value_length(unknown).to_numpy() > 0
        self.left_out["unknown_labels"] += int((~has_known & has_unknown).sum())
        self.left_out["unlabelled"] += int((~has_known & ~has_unknown).sum())
        return papers.replace(labels=known).take(has_known)

    def _papers(self, resolver: LabelResolver) -> Iterator[Papers]:
        if self.corpus:
            chosen = self.corpus.papers(*SPLITS) if self.label_sources else self.corpus.labelled("test")
            yield from chosen.batches(_BATCH_SIZE)
            return
        sources, notes = (
            (self.sources, []) if self.label_sources else with_class_labels(self.sources, resolver)
        )
        counts: Counter[str] = Counter()
        yield from latest_papers(sources, counts)
        self.left_out["duplicate"] = counts["duplicate"]
        self._notes = [*notes, *reading_notes(sources)]
        if counts["deleted"]:
            self._notes.append(
                f"Papers whose last record deletes them are not scored ({counts['deleted']:,})."
            )
        if counts["rejected"]:
            self._notes.append(
                f"Records that cannot be read are not scored ({counts['rejected']:,}). hmltc inspect says why."
            )

    def _label_table(self) -> dict[str, list[str]] | None:
        if not self.label_sources:
            return None
        table: dict[str, list[str]] = {}
        for rows in stream_sources(self.label_sources):
            for id_, labels in zip(
                comparable_ids(rows.ids).to_pylist(), rows.labels.to_pylist(), strict=True
            ):
                table.setdefault(id_, []).extend(labels)
        return table


def _digest(papers: Papers) -> int:
    rows = zip(papers.id_keys().tolist(), papers.text_keys().tolist(), papers.labels.to_pylist(), strict=True)
    return sum(
        int.from_bytes(hashlib.blake2b(repr((id_, text, sorted(labels))).encode(), digest_size=8).digest())
        for id_, text, labels in rows
    )
