"""`hmltc promote`."""

from dataclasses import asdict

from hmltc.commands.options.base import as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.flows import PromoteOptions
from hmltc.core.errors import InputError
from hmltc.data.taxonomy.labels import LabelResolver
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import outcomes_on
from hmltc.models.classifier.learned import Learned
from hmltc.scoring.decisions import Succession
from hmltc.scoring.evaluation.model_comparison import ModelComparison
from hmltc.scoring.evaluation.promotion import (
    ChallengeFigures,
    FallbackResolver,
    PromotionRules,
    Verdict,
    ids_only_in,
)
from hmltc.scoring.evaluation.testset import TestSet
from hmltc.tracking.locating import model_folder
from hmltc.tracking.registry import Registry
from hmltc.tracking.runs import short_name


class PromoteResult(Verdict):
    """What `hmltc.promote` returns."""

    name: str
    model: str  # its fingerprint
    promoted: bool
    version: int  # the model's, in the registry
    champion: int | None  # the version that is the champion now
    previous_champion: int | None


@command(PromoteOptions)
def promote(options: PromoteOptions) -> PromoteResult:
    """Register a model in MLflow, and make it the champion if it beats the present one on these papers.

    Args:
        The fields of `PromoteOptions`.

    Returns:
        Whether it was `promoted`, and the `outcome`: first, better, not_better, topics_collapsed,
        already_champion, or withdrawn if a rollback took the model back. `contest` holds the figures of the comparison.

    Raises:
        InputError: A model or file cannot be read, no paper is left, or the models share no topic.
        UsageError: An argument is wrong.
        BusyError: Another run changed the champion meanwhile.
        ClusterError: MLflow cannot be reached.

    Example:
        >>> hmltc.promote("model", "corpus", name="subjects")["outcome"]
        'first'
    """
    rules = PromotionRules(options.alpha, options.large_topic, options.max_drop)
    tests = TestSet.open(as_paths(options.inputs), options.labels, options.reading)
    registry = Registry.open(options.name)
    folder = model_folder(options.model)
    previous = registry.champion()
    challenger = Classifier.load(folder)
    resolver = LabelResolver.of(challenger.taxonomy, options.branches)
    verdict: Verdict
    if registry.is_withdrawn(challenger.fingerprint) and previous is not None:
        verdict = {"outcome": "withdrawn", "contest": None}
    elif previous is None:
        verdict = _first(challenger, tests, resolver, Learned.load(folder))
    else:
        champion_folder = model_folder(registry.uri(previous))
        learned = Learned.load(folder, champion_folder)
        verdict = _challenge(challenger, Classifier.load(champion_folder), tests, resolver, learned, rules)
    test_data = None
    if verdict["outcome"] not in ("withdrawn", "already_champion"):
        test_data = (short_name(as_paths(options.inputs)[0]), tests.scored)
    settings = asdict(rules) | {"champion": previous}
    version = registry.register(folder, challenger.manifest, settings, verdict, test_data)
    promoted = verdict["outcome"] in ("first", "better")
    if promoted:
        registry.crown(version, previous)
    return {
        "name": options.name,
        "model": challenger.fingerprint,
        "promoted": promoted,
        "version": version,
        "champion": version if promoted else previous,
        "previous_champion": previous,
        **verdict,
    }


def _first(model: Classifier, tests: TestSet, resolver: LabelResolver, learned: Learned) -> Verdict:
    """With no champion to beat, a model must still show that it works. With no labelled paper this raises."""
    outcomes = outcomes_on(tests, model, resolver, learned)
    if not outcomes.labels.multiply(outcomes.direct).count_nonzero():
        raise InputError(
            f"None of the topics that the model gives to these {len(outcomes):,} papers is right, so it was not "
            "registered. Check the model and the labels with hmltc evaluate."
        )
    return {"outcome": "first", "contest": None}


def _challenge(
    challenger: Classifier,
    champion: Classifier,
    tests: TestSet,
    resolver: LabelResolver,
    learned: Learned,
    rules: PromotionRules,
) -> Verdict:
    if champion.fingerprint == challenger.fingerprint:
        return {"outcome": "already_champion", "contest": None}
    new = challenger.taxonomy
    old = champion.taxonomy
    if not Succession(old, new).matrix.nnz:
        raise InputError(
            "The model and the champion have no topic in common. Register it under another name."
        )
    resolver = FallbackResolver(new, old, resolver.all_branches)
    challenger_outcomes = outcomes_on(tests, challenger, resolver, learned)
    champion_outcomes = outcomes_on(tests, champion, resolver, learned)
    comparison = ModelComparison.of(new, challenger_outcomes, old, champion_outcomes)
    figures: ChallengeFigures = {
        **comparison.figures(),
        "collapsed": comparison.collapsed(rules.large_topic, rules.max_drop),
        "test_data": tests.scored,
        "left_out": tests.left_out,
        "topics_added": ids_only_in(new, old),
        "topics_removed": ids_only_in(old, new),
    }
    return {"outcome": rules.outcome(figures), "contest": figures}
