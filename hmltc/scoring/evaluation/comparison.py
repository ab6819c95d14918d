"""Results side by side: means over seeds, tests against a baseline, and the topics that moved."""

import logging
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import TypeAlias, TypedDict

from hmltc.core.errors import InputError, UsageError, choices_hint
from hmltc.scoring.evaluation.figures import MainMeasure
from hmltc.scoring.evaluation.paired import paired_t_test, randomisation_test
from hmltc.scoring.evaluation.results import Result

log = logging.getLogger(__name__)

_ROUNDING = 1e-9
_Group: TypeAlias = Sequence[Result]  # results that differ only in their seed


class MetricSummary(TypedDict):
    mean: float  # over the seeds
    deviation: float | None
    difference: float | None  # from the baseline's mean
    p: float | None  # two-sided


class TopicChange(TypedDict):
    id: str
    name: str
    papers: int
    f1: float
    difference: float


class ComparisonRow(TypedDict):
    name: str
    seeds: list[int]
    test_data: list[str]
    test: str | None  # the statistical test that gave the p-values
    metrics: dict[str, MetricSummary]
    gained: list[TopicChange]
    lost: list[TopicChange]


class CompareResult(TypedDict):
    """What `hmltc.compare` returns."""

    baseline: str
    main_measure: MainMeasure
    rows: list[ComparisonRow]
    warnings: list[str]


def side_by_side(results: Sequence[Result], baseline: str | None = None, topics: int = 5) -> CompareResult:
    """A row for each name among the results. `topics` is how many gains and losses a row lists."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.name, []).append(result)
    if not groups:
        raise InputError("There is nothing to compare: no trial has finished.")
    baseline = next(iter(groups)) if baseline is None else baseline
    if baseline not in groups:
        raise UsageError(f"No row is called {baseline!r}. {choices_hint(baseline, groups)}")
    warnings = _warnings(list(groups.values()), groups[baseline])
    for warning in warnings:
        log.warning("%s", warning)
    # Results of release 0.1.0 have no figures for direct topics.
    have_direct = all("direct_micro_f1" in result.metrics for result in results)
    return {
        "baseline": baseline,
        "main_measure": "direct_micro_f1" if have_direct else "micro_f1",
        "rows": [_row(group, groups[baseline], topics) for group in groups.values()],
        "warnings": warnings,
    }


def _row(group: _Group, baseline: _Group, most_topics: int) -> ComparisonRow:
    """Only results on the same papers and labels as the baseline's are tested against it."""
    row: ComparisonRow = {
        "name": group[0].name,
        "seeds": [result.seed for result in group],
        "test_data": sorted({result.test_data for result in group}),
        "test": None,
        "metrics": {name: _summary(_values(group, name)) for name in _shared_metrics(group)},
        "gained": [],
        "lost": [],
    }
    if group is baseline or len({result.test_data for result in (*group, *baseline)}) > 1:
        return row
    row["test"], p_values = _test(group, baseline)
    for name in _shared_metrics([*group, *baseline]):
        summary = row["metrics"][name]
        summary["difference"] = summary["mean"] - fmean(_values(baseline, name))
        summary["p"] = p_values.get(name)
    changes = _topic_changes(group, baseline)
    row["gained"] = [change for change in changes if change["difference"] > 0][:most_topics]
    row["lost"] = [change for change in changes if change["difference"] < 0][:most_topics]
    return row


def _shared_metrics(group: _Group) -> list[str]:
    return [name for name in group[0].metrics if all(name in result.metrics for result in group)]


def _values(group: _Group, metric: str) -> list[float]:
    return [result.metrics[metric] for result in group]


def _summary(values: Sequence[float]) -> MetricSummary:
    deviation = stdev(values) if len(values) > 1 else None
    return {"mean": fmean(values), "deviation": deviation, "difference": None, "p": None}


def _test(group: _Group, baseline: _Group) -> tuple[str | None, dict[str, float | None]]:
    """The name of the test that these results allow, and its p-value for each metric."""
    by_seed = {result.seed: result for result in baseline}
    paired = [result for result in group if result.seed in by_seed]
    counterparts = [by_seed[result.seed] for result in paired]
    if len(paired) > 1:
        p_values = {
            name: paired_t_test(_values(paired, name), _values(counterparts, name))
            for name in _shared_metrics([*paired, *counterparts])
        }
        return f"paired t-test over {len(paired)} seeds", p_values
    if len(group) == len(baseline) == 1 and group[0].tallies and baseline[0].tallies:
        p_values = {
            name: randomisation_test(tallies, baseline[0].tallies[name], two_sided=True)
            for name, tallies in group[0].tallies.items()
        }
        return "paired randomisation test over papers", p_values
    return None, {}


def _topic_changes(group: _Group, baseline: _Group) -> list[TopicChange]:
    """The topics with test papers whose F1 differs from the baseline's, by the most first."""
    changes: list[TopicChange] = []
    for id_, (name, papers, _) in group[0].topics.items():
        if all(id_ in result.topics for result in (*group, *baseline)):
            f1 = _topic_f1(group, id_)
            difference = f1 - _topic_f1(baseline, id_)
            if abs(difference) > _ROUNDING:
                changes.append(
                    {"id": id_, "name": name, "papers": papers, "f1": f1, "difference": difference}
                )
    return sorted(changes, key=lambda change: (-abs(change["difference"]), -change["papers"], change["id"]))


def _topic_f1(group: _Group, id_: str) -> float:
    return fmean([f1 for _, _, f1 in (result.topics[id_] for result in group)])


def _warnings(groups: Sequence[_Group], baseline: _Group) -> list[str]:
    """What makes some of the figures unfit to be compared."""
    if others := _names_unlike(groups, "test_data", baseline[0].test_data):
        return [
            f"Different test data: {others} did not score the same papers and labels as {baseline[0].name} "
            "with each seed, so no difference is given. Compare the models themselves, with --on."
        ]
    if others := _names_unlike(groups, "averaged_over", baseline[0].averaged_over):
        return [
            f"The micro and macro figures of {others} cover other topics than those of {baseline[0].name}. "
            "hierarchical_f1 covers every topic."
        ]
    return []


def _names_unlike(groups: Sequence[_Group], attribute: str, value: str) -> str:
    unlike = [group for group in groups if any(getattr(result, attribute) != value for result in group)]
    return "; ".join(group[0].name for group in unlike)
