"""What a worker does for each kind of fit."""

import numpy as np
import torch

from hmltc.core.arrays import load_arrays, save_arrays
from hmltc.core.storage import Location
from hmltc.models.plan import FitContext
from hmltc.models.scihtc.architecture import WEIGHTS, TrainingSchedule
from hmltc.models.scihtc.data import TrainingData
from hmltc.models.scihtc.datasets import FeatureDataset, TextDataset, features_file
from hmltc.models.scihtc.learn import learn
from hmltc.models.scihtc.networks import SciHtcNetwork, Top, set_weights
from hmltc.models.scihtc.shards import targets
from hmltc.models.scihtc.torch_runtime import TorchRuntime


def fit_network(
    context: FitContext, data: TrainingData, columns: list[int], schedule: TrainingSchedule
) -> dict[str, float]:
    """A flat model, or one topic's. A child starts from all its parent's weights, the output layer's too
    (Sadat and Caragea 2022, section 4.1.2)."""
    torch.manual_seed(schedule.seed)  # The workers of one fit must start alike.
    network = SciHtcNetwork(data.architecture)
    if context.parent is None:
        set_weights(network, load_arrays(data.initial_weights), strict=False)
    else:
        set_weights(network, load_arrays(context.parent / WEIGHTS))
    dataset = TextDataset(data, columns, schedule.batch_size, context)
    return learn(network, dataset, schedule, context)


def write_features(context: FitContext, data: TrainingData, folder: Location) -> dict[str, float]:
    """Pass every paper through the trunk once, as it will be read at prediction."""
    assert context.parent is not None
    trunk = TorchRuntime(data.architecture, context.device)
    trunk.load(context.parent / WEIGHTS)
    own_shards = [shards.for_worker(context.rank, context.workers) for shards in (data.train, data.dev)]
    files = [(shards, name) for shards in own_shards for name in shards.sizes]
    for number, (shards, name) in enumerate(files):
        context.report(number / len(files))
        table = (shards.folder / name).read_table()
        outputs = trunk.run([row.ids for row in data.layout.arrange(table)])
        arrays = {
            "features": np.stack(outputs["features"]).astype(np.float16),
            "logits": np.stack(outputs["topics"]),
            "truth": targets(table, data.taxonomy)[:, data.columns].toarray(),
        }
        save_arrays(features_file(folder, shards, name), arrays)
    if context.workers > 1:
        torch.distributed.barrier()  # The first worker marks the fit as finished, so it waits for the rest.
    return {"papers": len(data.train) + len(data.dev)}


def fit_top(
    context: FitContext,
    data: TrainingData,
    folder: Location,
    column: int,
    size: int,
    schedule: TrainingSchedule,
) -> dict[str, float]:
    """One topic's layers, on the features that `write_features` stored."""
    torch.manual_seed(schedule.seed)
    dataset = FeatureDataset(data, folder, column, schedule.batch_size)
    top = Top(dataset.width, size)
    # A top-level topic follows the fit of the features, which has no weights.
    if context.parent is not None and (context.parent / WEIGHTS).exists():
        set_weights(top, load_arrays(context.parent / WEIGHTS))
    return learn(top, dataset, schedule, context)
