"""Train on two workers, and kill one in the middle of a fit: killed_training.py CORPUS OUT RECIPE FIT.

It prints the fraction of that fit from which the workers went on.
"""

import os
import signal
import sys
from dataclasses import replace

import hmltc
from hmltc.engines.ray.runner import RayRunner

corpus, out, recipe, victim = sys.argv[1:]
run_plan = RayRunner.__call__


def doomed(fit):
    def work(context):
        mark = context.out / "killed"

        def report(fraction):
            if context.rank == 1 and fraction > 0.5 and not mark.exists():
                mark.write_bytes(b"")
                os.kill(os.getpid(), signal.SIGKILL)

        assert context.workers == 2
        is_first_try = not mark.exists()
        return fit.work(replace(context, report=report, checkpoint_seconds=0) if is_first_try else context)

    return replace(fit, work=work)


def run_with_a_kill(runner, fits):
    results = run_plan(runner, [doomed(fit) if fit.name == victim else fit for fit in fits])
    print("resumed at", results[victim].metrics["resumed_at"])
    return results


RayRunner.__call__ = run_with_a_kill
hmltc.train(corpus, out=out, recipe=recipe, workers=2, settings={"epochs": 8})
