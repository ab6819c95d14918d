"""One trial of a sweep. It runs wherever its fit is sent, and needs neither Spark nor MLflow there."""

import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hmltc.classifier import Classifier
from hmltc.classifier.learned import Learned
from hmltc.corpus import Corpus
from hmltc.errors import HmltcError, UsageError
from hmltc.evaluation.comparison import Result
from hmltc.folders import current_manifest, draft, fingerprint
from hmltc.models.base import Recipe, Training
from hmltc.models.plan import Fit, FitContext, FitResult, LocalRunner
from hmltc.steps.labelled import TestSet
from hmltc.steps.results import results_from_json, results_to_json, score
from hmltc.steps.train import fit_model
from hmltc.storage import Location

_MOST_STARTS = 2  # Fewer than the restarts that Ray is allowed, so that the remaining trials get their turn.


@dataclass(frozen=True)
class Trial:
    name: str
    recipe: Recipe
    origin: Mapping[str, Any]  # as in a model's manifest
    folder: Location
    corpus: Corpus
    concepts: Location | None
    shared_work: Location | None  # where the driver has done its preprocessing
    tests: TestSet
    branches: str

    @property
    def title(self) -> str:
        return f"{self.name} seed={self.recipe.seed}"

    @property
    def model(self) -> Location:
        return self.folder / "model"

    @property
    def _result_file(self) -> Location:
        return self.folder / f"{fingerprint(self.tests.fingerprint, self.branches)}.json"

    @property
    def failure_file(self) -> Location:
        return self.folder / "failure.txt"

    def result(self) -> Result | None:
        if not (self._result_file.exists() and self.is_trained()):
            return None
        return replace(results_from_json(self._result_file.read_json(), str(self.folder))[0], name=self.name)

    def is_trained(self) -> bool:
        return current_manifest(self.model, "model", self.origin) is not None

    def as_fit(self) -> Fit:
        return Fit(self.title, self._attempt, self.folder.name)

    def _attempt(self, context: FitContext) -> dict[str, float]:
        """A failure is written down and not raised, since that would end the other trials."""
        starts = len(context.out.children())
        (context.out / f"start-{starts}").write_bytes(b"")
        try:
            if starts >= _MOST_STARTS:
                raise HmltcError("A worker died twice while it ran. If memory is short, use fewer workers.")
            if not self.is_trained():
                self._train(context)
            result = score(
                self.name, Classifier.load(self.model), self.tests, Learned.load(self.model), self.branches
            )
            self._result_file.write_json(results_to_json([result]))
        except Exception as error:
            why = str(error) if isinstance(error, HmltcError) else f"{error!r}\n\n{traceback.format_exc()}"
            self.failure_file.write_bytes(why.encode(errors="replace"))
        return {}

    def _train(self, context: FitContext) -> None:
        started, fits = time.perf_counter(), list[FitResult]()
        with draft(self.model, "model") as model:
            runner = LocalRunner(model.work / "fits", fits.append, use_gpu=context.device != "cpu")
            job = Training(self.corpus, runner, self.shared_work or model.work, self._concepts)
            found = fit_model(self.recipe, job, model.files, fits)
            model.finish({**self.origin, **found, "seconds": round(time.perf_counter() - started, 2)})

    def _concepts(self) -> Location:
        if self.concepts is None:
            raise UsageError(f"{self.recipe.name} needs concepts. Add a [concepts] section to the sweep.")
        return self.concepts
