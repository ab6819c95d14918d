"""Whether retraining is due, as a run's report says it."""

from typing import Literal, TypedDict

from hmltc.data.taxonomy import Taxonomy
from hmltc.scoring.drift.comparison import (
    MIN_PAPERS,
    DriftMeasure,
    TopicShift,
    compare_measures,
    shifted_topics,
)
from hmltc.scoring.drift.profile import Profile
from hmltc.scoring.drift.sums import DriftSums, Measure, StoredSums

Verdict = Literal["steady", "shifted", "retrain", "foreign", "unknown"]

# A run with fewer papers is judged together with the small runs before it, up to about this many.
_POOLED_PAPERS = 300
_MOST_POOLED_RUNS = 60
# If this share of a run is unfamiliar, the rest are mostly the same kind of paper, which passed by chance.
_MOSTLY_FOREIGN = 0.5

_FINDINGS: dict[Measure, str] = {
    "unknown_words": "{value:.1%} of the words are unknown ({expected:.1%} expected)",
    "confidence": "the mean confidence is {value:.2f} ({expected:.2f} expected)",
}


class DriftReport(TypedDict):
    """A run's new papers against the model's dev papers."""

    verdict: Verdict
    summary: str
    papers: int  # that this run scored, and that have text
    unfamiliar: int  # of those
    compared_papers: int  # on which the rest is based: with a small run, also those of the runs before it
    measures: dict[Measure, DriftMeasure]
    topics: list[TopicShift]
    pooled: list[StoredSums]  # the latest small runs, oldest first, for the next run to add to


def drift_report(
    profile: Profile | None, sums: DriftSums, taxonomy: Taxonomy, previous: DriftReport | None = None
) -> DriftReport:
    """`taxonomy` is the model's. `previous` is the report of the run before, if that used the same model."""
    if previous and not sums.papers:  # A quiet night must not clear a warning.
        repeated = previous.copy()
        repeated.update({"papers": 0, "unfamiliar": 0})
        return repeated
    runs = _runs_to_compare(sums, previous) if profile else [sums]
    total = sum(runs, DriftSums())
    measures = compare_measures(total, profile.baseline) if profile else {}
    topics = shifted_topics(total, profile.baseline, taxonomy) if profile and measures else []

    papers = f"the {total.papers:,} new papers" + (f" of the last {len(runs)} runs" if len(runs) > 1 else "")
    verdict, summary = _judge(papers, measures, topics) if measures else _why_unknown(profile, total)
    return DriftReport(
        verdict=verdict,
        summary=summary,
        papers=sums.papers,
        unfamiliar=sums.unfamiliar,
        compared_papers=total.papers,
        measures=measures,
        topics=topics,
        pooled=[run.to_json() for run in runs if profile and 0 < run.papers < _POOLED_PAPERS],
    )


def drift_metrics(report: DriftReport) -> dict[str, float]:
    """The report's figures, for MLflow."""
    metrics: dict[str, float] = {"drift.papers": report["compared_papers"]}
    for name, measure in report["measures"].items():
        metrics[f"drift.{name}"] = measure["value"]
        metrics[f"drift.{name}.expected"] = measure["expected"]
    if report["verdict"] != "unknown":
        metrics["drift.shifted_topics"] = len(report["topics"])
        metrics["drift.retrain"] = int(report["verdict"] == "retrain")
        metrics["drift.foreign"] = int(report["verdict"] == "foreign")
    return metrics


def _runs_to_compare(sums: DriftSums, previous: DriftReport | None) -> list[DriftSums]:
    runs = [sums]
    for earlier in reversed(previous["pooled"] if previous else []):
        if sum(run.papers for run in runs) >= _POOLED_PAPERS or len(runs) == _MOST_POOLED_RUNS:
            break
        runs.insert(0, DriftSums.from_json(earlier))
    return runs


def _judge(
    papers: str, measures: dict[Measure, DriftMeasure], topics: list[TopicShift]
) -> tuple[Verdict, str]:
    worse = {name: measure for name, measure in measures.items() if measure["is_worse"]}
    unfamiliar = worse.pop("unfamiliar", None)
    findings = [_FINDINGS[name].format(**measure) for name, measure in worse.items()]
    if unfamiliar and (unfamiliar["value"] >= _MOSTLY_FOREIGN or not findings):
        return "foreign", (
            f"{unfamiliar['value']:.0%} of {papers} are unfamiliar: they seem to be of another field or language "
            "than the model's, or are no papers. Give them to a person, or to a model of their own kind."
        )
    if unfamiliar:
        findings.append(f"{unfamiliar['value']:.0%} are of another field or language")
    if findings:
        return "retrain", f"Retraining is due: among {papers}, {'; '.join(findings)}."
    if topics:
        most = topics[0]
        return "shifted", (
            f"No retraining is due, but the mix of topics has changed: {most['name']} has {most['share']:.0%} "
            f"of {papers} ({most['expected']:.0%} expected)."
        )
    if "confidence" not in measures:
        return "steady", (
            f"The words of {papers} give no reason to retrain. The model had too few dev papers like them to "
            "judge by its confidence too."
        )
    return "steady", f"No retraining is due: {papers} show no clear change from the model's dev papers."


def _why_unknown(profile: Profile | None, total: DriftSums) -> tuple[Verdict, str]:
    if profile is None:
        reason = (
            "the model has no profile of its papers. One that is trained anew on 50 papers or more has one"
        )
    elif not total.papers:
        reason = "there are no new papers"
    elif total.papers < MIN_PAPERS:
        reason = f"it takes {MIN_PAPERS} new papers, and small runs have brought {total.papers} so far"
    else:
        reason = "the model had too few papers of the new papers' lengths"
    return "unknown", f"Whether retraining is due cannot be told: {reason}."
