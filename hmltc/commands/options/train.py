"""The options of the commands that learn from a corpus."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from hmltc.commands.options.base import OnePath, Option, Options, faults_of
from hmltc.commands.options.shared import CorpusPath, Reuse


@dataclass(frozen=True)
class ConceptsOptions(Options):
    corpus: CorpusPath
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder to write", "CONCEPTS")]
    settings: Annotated[
        Mapping[str, Any] | None,
        Option("changes to settings such as min_papers or max_concepts", "KEY=VALUE", flag="--set"),
    ] = None
    reuse: Reuse = False

    def other_faults(self) -> Iterator[str]:
        from hmltc.features.concepts.settings import ConceptSettings

        yield from faults_of(ConceptSettings.parse, self.settings or {}, "concepts")


@dataclass(frozen=True)
class TrainOptions(Options):
    corpus: CorpusPath
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder to write", "MODEL")]
    recipe: Annotated[
        str | os.PathLike[str],
        Option("a recipe such as fast, wide, weak, scihtc or hiercon, or a TOML file", "NAME|FILE"),
    ] = "auto"
    settings: Annotated[
        Mapping[str, Any] | None,
        Option(
            "changes to the recipe's settings; a dotted key reaches into a section", "KEY=VALUE", flag="--set"
        ),
    ] = None
    concepts: Annotated[
        OnePath | None, Option("a folder of mined concepts", "CONCEPTS", "mined if needed")
    ] = None
    local: Annotated[bool, Option("train in this process, without Ray")] = False
    workers: Annotated[int | None, Option("Ray workers", "N", "as many as can be kept busy", minimum=1)] = (
        None
    )
    cpus_per_worker: Annotated[
        int | None, Option("each worker's cores", "N", "all, shared out", minimum=1)
    ] = None
    gpus_per_worker: Annotated[
        float | None,
        Option(
            "each worker's share of a GPU",
            "SHARE",
            unset="GPUs are used if there are any",
            minimum=0,
            maximum=1,
            advice="A worker uses one GPU at most.",
        ),
    ] = None
    ignore_memory: Annotated[
        bool, Option("go on even if the recipe expects to need more memory than this machine has")
    ] = False
    reuse: Reuse = False

    def other_faults(self) -> Iterator[str]:
        from hmltc.commands.training.choice import AUTO, check_recipe
        from hmltc.commands.training.runners import choose_runner

        yield from faults_of(
            choose_runner, self.local, self.workers, self.cpus_per_worker, self.gpus_per_worker
        )
        if self.recipe != AUTO:  # Otherwise the corpus decides which settings are valid.
            yield from faults_of(check_recipe, os.fspath(self.recipe), self.settings or {})
