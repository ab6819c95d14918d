"""Random nights against a model of the index and of a catalogue. `make test-nights` runs many more."""

import os
from collections import Counter

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test
from support.random_nights import Nights


def test_the_index_and_the_catalogue_follow_the_model(spark, model, other_model):
    histories = os.environ.get("HMLTC_HISTORIES")
    steps = Counter()

    def machine():
        return Nights([model, other_model], steps)

    limits = settings(
        max_examples=int(histories or 1),
        stateful_step_count=25 if histories else 14,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine if histories else seed(1)(machine), settings=limits)
    print(dict(steps))
    assert all(
        steps[kind]
        for kind in ("Spark", "skipped files", "deleted rows", "compactions", "bad nights", "rollbacks")
    )
