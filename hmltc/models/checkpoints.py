"""Checkpoints of a fit's table and dense layers, which any number of workers can resume. It imports torch."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.storage import Location
from hmltc.features.mapped import load_mapped, save_mapped
from hmltc.models.minibatches import FitStep
from hmltc.models.plan import FitContext
from hmltc.models.shared_table import SharedTable, any_worker

_LATEST = "checkpoint.json"  # Written last, so that it names only a checkpoint that is whole.
_DENSE = "dense.safetensors"
_STEPS_PER_CHECK = 16
_WORK_PER_SAVING = (
    30  # So a slow store gets fewer checkpoints, and costs a fit no larger a share of its time.
)
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class _OwnRows:
    weights: np.ndarray
    squares: np.ndarray


class Checkpoints:
    """Each worker saves its own rows of the table. The first also saves the optimiser's dense parameters."""

    def __init__(
        self, table: SharedTable, context: FitContext, optimiser: torch.optim.Optimizer | None = None
    ) -> None:
        self._table = table
        self._context = context
        self._optimiser = optimiser
        self._due = time.monotonic() + context.checkpoint_seconds

    def resume(self, start: Location | None = None) -> float:
        """Load the latest checkpoint, and give the fraction of the fit that it had done.

        If there is none, `start` is the folder of another fit, whose last checkpoint this one begins from.
        """
        if (self._context.out / _LATEST).exists():
            return self._load(self._context.out)
        if start is not None:
            self._load(start)
        return 0.0

    def after(self, step: FitStep) -> None:
        """Report the progress, and save a checkpoint if one is due."""
        steps_done = step.number + 1
        self._context.report(steps_done / step.steps)
        is_checked = steps_done % _STEPS_PER_CHECK == 0 and steps_done < step.steps
        if is_checked and any_worker(time.monotonic() >= self._due, self._context):
            self._save(f"checkpoint-{steps_done}-of-{step.steps}", steps_done / step.steps)

    def finish(self, *, keep: bool = False) -> torch.Tensor | None:
        """The whole table for the first worker, and None for the others. `keep` lets other fits start from it."""
        context = self._context
        if keep or context.workers > 1:
            self._save("checkpoint-last", 1.0)
        if context.rank:
            return None
        if context.workers == 1:
            return self._table.own.weights
        weights = torch.empty(self._table.rows, self._table.own.weights.shape[1])
        _read_rows(context.out, weights, torch.empty(len(weights)), rank=0, workers=1)
        return weights

    def _save(self, name: str, done: float) -> None:
        started = time.monotonic()
        context = self._context
        latest = context.out / _LATEST
        earlier = latest.read_json()["name"] if latest.exists() else None
        if name == earlier:
            return
        own = self._table.own
        rows = _OwnRows(own.weights.cpu().numpy(), own.squares.cpu().numpy())
        save_mapped(context.out / name / str(context.rank), rows)
        any_worker(False, context)
        if context.rank == 0:
            save_arrays(context.out / name / _DENSE, self._dense_arrays())
            latest.write_json({"name": name, "done": done, "workers": context.workers})
            if earlier is not None:
                (context.out / earlier).delete()
        any_worker(False, context)
        now = time.monotonic()
        self._due = now + max(context.checkpoint_seconds, _WORK_PER_SAVING * (now - started))

    def _dense_arrays(self) -> dict[str, np.ndarray]:
        if self._optimiser is None:
            return {}
        return {
            f"{number}.{name}": tensor.detach().cpu().numpy()
            for number, parameter in enumerate(self._optimiser.param_groups[0]["params"])
            for name, tensor in ({"value": parameter} | self._optimiser.state[parameter]).items()
        }

    def _load(self, folder: Location) -> float:
        context = self._context
        _read_rows(folder, self._table.own.weights, self._table.own.squares, context.rank, context.workers)
        latest = (folder / _LATEST).read_json()
        if self._optimiser is not None:
            parameters = self._optimiser.param_groups[0]["params"]
            for key, array in load_arrays(folder / latest["name"] / _DENSE).items():
                number, name = key.split(".")
                parameter = parameters[int(number)]
                tensor = torch.tensor(array).to(context.device)
                if name == "value":
                    parameter.data.copy_(tensor)
                else:
                    self._optimiser.state[parameter][name] = tensor
        return float(latest["done"])


def _read_rows(
    folder: Location, weights: torch.Tensor, squares: torch.Tensor, rank: int, workers: int
) -> None:
    """Fill them with the rows `rank::workers` of the latest checkpoint."""
    latest = (folder / _LATEST).read_json()
    place_in_part, part_of_row = np.divmod(rank + workers * np.arange(len(weights)), latest["workers"])
    for part in np.unique(part_of_row):
        stored = load_mapped(folder / latest["name"] / str(part), _OwnRows)
        rows = np.flatnonzero(part_of_row == part)
        for block in np.array_split(rows, len(rows) // _BLOCK_ROWS + 1):
            places = torch.from_numpy(block).to(weights.device)
            weights[places] = torch.from_numpy(stored.weights[place_in_part[block]]).to(weights.device)
            squares[places] = torch.from_numpy(stored.squares[place_in_part[block]]).to(weights.device)
