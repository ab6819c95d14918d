"""Results side by side: means over seeds, tests against a baseline, and the topics that moved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from hmltc.evaluation.paired import Tallies, paired_t_test, randomisation_test


@dataclass(frozen=True)
class Result:
    """One model on one set of papers."""

    name: str  # the same for results that differ only in their seed
    seed: int
    test_data: str  # identifies the papers and labels that were scored
    metrics: Mapping[str, float]
    topics: Mapping[str, Sequence[Any]]  # name, papers and F1 of each topic that has test papers
    averaged_over: str  # identifies the topics that the micro and macro figures cover
    tallies: Tallies | None = field(default=None, compare=False)  # by paper, if it was scored just now

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "tallies"}


Group = Sequence[Result]


def describe(group: Group, baseline: Group, most_topics: int) -> dict[str, Any]:
    """A row of the comparison. Only results on the baseline's very papers are set against it."""
    metrics = {name: _spread(_values(group, name)) for name in _shared_metrics(group)}
    row = {
        "name": group[0].name,
        "seeds": [result.seed for result in group],
        "test_data": sorted({result.test_data for result in group}),
        "test": None,
        "metrics": metrics,
        "gained": [],
        "lost": [],
    }
    if group is baseline or len({result.test_data for result in (*group, *baseline)}) > 1:
        return row
    test, p_values = _test(group, baseline)
    for name in _shared_metrics([*group, *baseline]):
        difference = metrics[name]["mean"] - fmean(_values(baseline, name))
        metrics[name] |= {"difference": difference, "p": p_values.get(name)}
    return row | {"test": test} | _moves(group, baseline, most_topics)


def _shared_metrics(group: Group) -> list[str]:
    return [name for name in group[0].metrics if all(name in result.metrics for result in group)]


def _values(group: Group, metric: str) -> list[float]:
    return [result.metrics[metric] for result in group]


def _spread(values: Sequence[float]) -> dict[str, Any]:
    deviation = stdev(values) if len(values) > 1 else None
    return {"mean": fmean(values), "deviation": deviation, "difference": None, "p": None}


def _test(group: Group, baseline: Group) -> tuple[str | None, dict[str, float | None]]:
    by_seed = {result.seed: result for result in baseline}
    ours = [result for result in group if result.seed in by_seed]
    theirs = [by_seed[result.seed] for result in ours]
    if len(ours) > 1:
        names = _shared_metrics([*ours, *theirs])
        p_values = {name: paired_t_test(_values(ours, name), _values(theirs, name)) for name in names}
        return f"paired t-test over {len(ours)} seeds", p_values
    if len(group) == len(baseline) == 1 and group[0].tallies and baseline[0].tallies:
        p = randomisation_test(group[0].tallies, baseline[0].tallies, two_sided=True)
        return "paired randomisation test over papers", {"micro_f1": p}
    return None, {}


def _moves(group: Group, baseline: Group, most: int) -> dict[str, list[dict[str, Any]]]:
    moves = []
    for id_, (name, papers, _) in group[0].topics.items():
        if all(id_ in result.topics for result in (*group, *baseline)):
            f1, before = (fmean(result.topics[id_][2] for result in side) for side in (group, baseline))
            moves.append({"id": id_, "name": name, "papers": papers, "f1": f1, "difference": f1 - before})
    moves.sort(key=lambda move: (-abs(move["difference"]), -move["papers"], move["id"]))
    return {
        "gained": [move for move in moves if move["difference"] > 1e-9][:most],
        "lost": [move for move in moves if move["difference"] < -1e-9][:most],
    }


def cautions(groups: Sequence[Group], baseline: Group) -> list[str]:
    """What makes some of the figures unfit to be compared."""
    found = []
    if others := _unlike(groups, "test_data", baseline[0].test_data):
        found.append(
            f"Different test data: {others} did not score the same papers and labels as {baseline[0].name} "
            "with each seed, so no difference is given. Compare the models themselves, with --on."
        )
    elif others := _unlike(groups, "averaged_over", baseline[0].averaged_over):
        found.append(
            f"The micro and macro figures of {others} cover other topics than those of {baseline[0].name}. "
            "hierarchical_f1 covers every topic."
        )
    return found


def _unlike(groups: Sequence[Group], attribute: str, value: str) -> str:
    return "; ".join(g[0].name for g in groups if any(getattr(result, attribute) != value for result in g))
