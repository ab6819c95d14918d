"""A fit gives the same table however many workers share it, and wherever it was interrupted."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse
from support.examples import Given, learn_fast
from support.wide import fit_wide
from torch import distributed, multiprocessing

from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.models.adagrad import AdagradTable
from hmltc.models.checkpoints import Checkpoints
from hmltc.models.minibatches import FitStep
from hmltc.models.plan import FitContext, LocalRunner
from hmltc.models.shared_table import SharedTable, add_up_gradients

STEPS = 24
FIRST_WEIGHTS = np.random.default_rng(0).normal(size=(11, 3)).astype(np.float32)


class Killed(Exception):
    pass


def descend(context, last_step=STEPS):
    """Least squares on batches of five rows, of which each worker has its share. Gives the table and the bias."""
    share = slice(context.rank, None, context.workers)
    weights = torch.tensor(FIRST_WEIGHTS[share])
    table = SharedTable(11, AdagradTable(weights, torch.ones(len(weights))), context)
    bias = torch.nn.Parameter(torch.zeros(3))
    optimiser = torch.optim.Adam([bias], lr=0.1)
    checkpoints = Checkpoints(table, context, optimiser)
    for number in range(round(checkpoints.resume() * STEPS), STEPS):
        if number == last_step:
            return None
        rng = np.random.default_rng(number)
        inputs = (rng.random((5, 11)) * (rng.random((5, 11)) < 0.4)).astype(np.float32)
        sums = table.sums(sparse.csr_array(inputs[share])).requires_grad_()
        optimiser.zero_grad()
        ((sums + bias - 1) ** 2).sum().backward()
        add_up_gradients([bias], context)
        optimiser.step()
        table.update(sums.grad, 0.1)
        checkpoints.after(FitStep(number, STEPS, rng))
    whole = checkpoints.finish()
    return None if whole is None else np.vstack([whole, bias.detach()])


def descend_together(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    for name, last_step in {"whole": STEPS, "killed": 20}.items():
        context = FitContext(Location.of(folder) / name, rank=rank, workers=2, checkpoint_seconds=0)
        if (found := descend(context, last_step)) is not None:
            np.save(Path(folder, "found.npy"), found)


@pytest.mark.engine
def test_two_workers_take_the_steps_of_one_who_can_also_resume_their_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.spawn(descend_together, (str(tmp_path),), nprocs=2)
    expected = descend(FitContext(Location.of(tmp_path / "alone")))
    assert abs(expected[:11] - FIRST_WEIGHTS).min() > 0
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=1e-5)
    # It would stop at step 3, if it began again.
    resumed = descend(FitContext(Location.of(tmp_path / "killed")), last_step=3)
    np.testing.assert_allclose(resumed, expected, atol=1e-5)


@dataclass
class KillingRunner:
    """Kills one fit near its end, and then runs the plan again."""

    runner: LocalRunner
    victim: str
    use_gpu: bool = False
    workers: int = 1
    resumed_at: float = 0

    def __call__(self, fits):
        def report(fraction):
            if fraction > 0.9:
                raise Killed

        def doomed(fit):
            def work(context):
                return fit.work(replace(context, report=report, checkpoint_seconds=0))

            return replace(fit, work=work) if fit.name == self.victim else fit

        with pytest.raises(Killed):
            self.runner([doomed(fit) for fit in fits])
        results = self.runner(fits)
        self.resumed_at = results[self.victim].metrics["resumed_at"]
        return results


def fit_fast(folder, taxonomy, rows, runner=None):
    train = Given.of(rows, taxonomy)
    scorer, _ = learn_fast(folder, taxonomy, train, Given.of([], taxonomy), runner=runner, epochs=5)
    return scorer.score(train.papers)


def fit_embedding(folder, taxonomy, rows, runner=None):
    classifier, _ = fit_wide(folder, taxonomy, rows, runner=runner, sources="embedding", width=8, epochs=5)
    return classifier.scorer.candidates(Papers.from_dicts(rows)).toarray()


@pytest.mark.engine
@pytest.mark.parametrize(("fit", "victim"), [(fit_fast, "network"), (fit_embedding, "embedding")])
def test_a_killed_fit_resumes_and_ends_as_it_would_have(fit, victim, sample, sample_rows, tmp_path):
    taxonomy = Taxonomy.load(sample / "taxonomy.tsv")
    runner = KillingRunner(LocalRunner(Location.of(tmp_path / "fits")), victim)
    resumed = fit(tmp_path / "killed", taxonomy, sample_rows, runner)
    assert 0 < runner.resumed_at < 0.9
    np.testing.assert_allclose(resumed, fit(tmp_path / "whole", taxonomy, sample_rows), atol=1e-6)
