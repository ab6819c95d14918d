"""Decisions as differences: what each one added and removed."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.decisions import successors
from hmltc.web.reviews.journal import ReviewDecision, Withdrawal
from hmltc.web.views import TopicViews


class Change(TypedDict):
    reviewer: str
    time: str
    added: list[str]  # names
    removed: list[str]


class HistoryEntry(Change):
    id: str
    state: Literal["counts", "overruled", "withdrawn", "withdrawal"]
    topics: list[str]  # the ids that the paper had after it
    queue: str


def current_ids(ids: Sequence[str], taxonomy: Taxonomy) -> list[str]:
    """With its successors in place of each topic that has left the taxonomy."""
    return list(dict.fromkeys(new for id_ in ids for new in successors(id_, taxonomy)))


def change(
    entry: ReviewDecision | Withdrawal, before: Sequence[str], after: Sequence[str], topics: TopicViews
) -> Change:
    return Change(
        reviewer=entry.reviewer,
        time=entry.time.isoformat(),
        added=[topics.name(id_) for id_ in after if id_ not in before],
        removed=[topics.name(id_) for id_ in before if id_ not in after],
    )


def paper_history(
    entries: Sequence[ReviewDecision | Withdrawal],
    undecided: Sequence[str],
    counting: ReviewDecision | None,
    topics: TopicViews,
) -> list[HistoryEntry]:
    """Each of a paper's entries against what stood before it. `undecided` are its topics with no decision."""
    withdrawn = {entry.decision for entry in entries if isinstance(entry, Withdrawal)}
    standing: dict[str, ReviewDecision] = {}
    history = []
    for entry in entries:
        before = _topics_of(standing, undecided)
        state: Literal["counts", "overruled", "withdrawn", "withdrawal"]
        if isinstance(entry, Withdrawal):
            standing.pop(entry.decision, None)
            state = "withdrawal"
        else:
            if not standing and entry.assigned:  # The model may have changed since.
                before = entry.assigned
            standing[entry.id] = entry
            state = "counts" if entry == counting else "withdrawn" if entry.id in withdrawn else "overruled"
        after = _topics_of(standing, undecided)
        history.append(
            HistoryEntry(
                **change(entry, before, after, topics),
                id=entry.id,
                state=state,
                topics=current_ids(after, topics.taxonomy),
                queue=entry.queue if isinstance(entry, ReviewDecision) and entry.queue == "random" else "",
            )
        )
    return history


def _topics_of(standing: dict[str, ReviewDecision], undecided: Sequence[str]) -> Sequence[str]:
    return list(standing.values())[-1].topics if standing else undecided
