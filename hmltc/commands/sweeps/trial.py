"""One trial of a sweep. It runs wherever its fit is sent, and needs neither Spark nor MLflow there."""

import traceback
from dataclasses import dataclass, replace

from hmltc.commands.training.fitting import ModelOrigin, fit_model
from hmltc.core.errors import HmltcError, UsageError
from hmltc.core.folders import current_manifest, fingerprint, staging
from hmltc.core.redaction import redact
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Recipe, Training
from hmltc.models.classifier import Classifier
from hmltc.models.classifier.evaluating import score
from hmltc.models.classifier.learned import Learned
from hmltc.models.plan import Fit, FitContext, FitResult, LocalRunner
from hmltc.scoring.evaluation.results import Result, results_from_json, results_to_json
from hmltc.scoring.evaluation.testset import TestSet

_MAX_STARTS = 2  # Fewer than the restarts that Ray is allowed, so that the remaining trials get their turn.


@dataclass(frozen=True)
class Trial:
    """Training one recipe with one seed, and scoring the model on the test papers."""

    name: str  # the same for all seeds
    recipe: Recipe
    origin: ModelOrigin
    folder: Location
    corpus: Corpus
    concepts: Location | None
    shared_work: Location | None  # where the driver does its preprocessing, if the recipe has any
    tests: TestSet
    branches: str

    @property
    def title(self) -> str:
        return f"{self.name} seed={self.recipe.seed}"

    @property
    def model(self) -> Location:
        return self.folder / "model"

    @property
    def failure_file(self) -> Location:
        """The error, and after an empty line any traceback."""
        return self.folder / "failure.txt"

    @property
    def _result_file(self) -> Location:
        """Named by the test data, so that new test data is scored without training again."""
        return self.folder / f"{fingerprint(self.tests.fingerprint, self.branches)}.json"

    def result(self) -> Result | None:
        """None unless the trial is finished."""
        if not (self._result_file.exists() and self.is_trained()):
            return None
        [result] = results_from_json(self._result_file.read_json(), str(self.folder))
        return replace(result, name=self.name)

    def is_trained(self) -> bool:
        return current_manifest(self.model, "model", self.origin) is not None

    def as_fit(self) -> Fit:
        return Fit(self.title, self._attempt, self.folder.name, needs_torch=self.recipe.needs_torch)

    def _attempt(self, context: FitContext) -> dict[str, float]:
        """A failure is written down and not raised, since that would end the other trials."""
        # A worker that is killed can write nothing, so each start leaves a file for the next to count.
        earlier_starts = len(context.out.children())
        (context.out / f"start-{earlier_starts}").write_bytes(b"")
        try:
            if earlier_starts >= _MAX_STARTS:
                raise HmltcError("A worker died twice while it ran. If memory is short, use fewer workers.")
            if not self.is_trained():
                self._train(context)
            self._score()
        except HmltcError as error:
            self._write_failure(str(error))
        except Exception as error:
            self._write_failure(f"{error!r}\n\n{traceback.format_exc()}")
        return {}

    def _train(self, context: FitContext) -> None:
        fits: list[FitResult] = []
        with staging(self.model, "model") as model:
            runner = LocalRunner(model.work / "fits", fits.append, use_gpu=context.device != "cpu")
            job = Training(self.corpus, runner, self.shared_work or model.work, self.concepts_folder)
            fit_model(self.recipe, job, self.origin, model, fits)

    def _score(self) -> None:
        classifier = Classifier.load(self.model)
        result = score(self.name, classifier, self.tests, Learned.load(self.model), self.branches)
        self._result_file.write_json(results_to_json([result]))

    def _write_failure(self, text: str) -> None:
        self.failure_file.write_bytes(redact(text).encode(errors="replace"))

    def concepts_folder(self) -> Location:
        if self.concepts is None:
            raise UsageError(f"{self.recipe.name} needs concepts. Add a [concepts] section to the sweep.")
        return self.concepts
