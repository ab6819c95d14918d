"""The options of the commands that run several steps, or choose among their models."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from hmltc.commands.options.base import OnePath, Option, Options
from hmltc.commands.options.shared import LabelledPaths, LabelOptions, ModelPath

OnStep = Annotated[
    Callable[[str, Any], None] | None,
    Option("called with each step's name and result as it ends", python_only=True),
]


FileChanges = Annotated[
    Mapping[str, Any] | None,
    Option("changes to keys of the file, such as train.local=true", "KEY=VALUE", flag="--set"),
]


@dataclass(frozen=True)
class RunOptions(Options):
    config: Annotated[
        OnePath, Option("the file that describes the flow; see conf/ for examples", "CONFIG.toml")
    ]
    _: KW_ONLY
    settings: FileChanges = None
    on_step: OnStep = None


@dataclass(frozen=True)
class DemoOptions(Options):
    folder: Annotated[OnePath, Option("where to work", "DIR")] = "hmltc-demo"
    _: KW_ONLY
    on_step: OnStep = None


@dataclass(frozen=True)
class SweepOptions(Options):
    config: Annotated[
        OnePath, Option("the file that describes the sweep; see conf/sweeps/ for examples", "CONFIG.toml")
    ]
    _: KW_ONLY
    settings: FileChanges = None
    local: Annotated[
        bool | None, Option("run the trials in turn in this process, whatever the file says")
    ] = None
    workers: Annotated[
        int | None,
        Option("trials at once", "N", "as in the file, or as many as there is room for", minimum=1),
    ] = None


@dataclass(frozen=True)
class PromoteOptions(LabelOptions):
    model: ModelPath
    inputs: LabelledPaths
    _: KW_ONLY
    name: Annotated[str, Option("the registered model, as in models:/NAME@champion", "NAME")]
    alpha: Annotated[float, Option("the highest p-value that is a win", "P", minimum=0, maximum=1)] = 0.05
    large_topic: Annotated[int, Option("test papers that make a topic large", "N", minimum=1)] = 30
    max_drop: Annotated[
        float, Option("the most F1 that a large topic may lose", "F1", minimum=0, maximum=1)
    ] = 0.2
