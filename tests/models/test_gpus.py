"""Every recipe's fit and scorer on a pretended GPU."""

from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from support.contract import score_array
from support.miniature import write_bert
from support.pretend_cuda import PretendCuda
from support.release import BERT, FAST, MODELS, NEURAL, RELEASES

from hmltc.core.devices import granted
from hmltc.core.storage import Location
from hmltc.data.corpus import Corpus
from hmltc.models.base import Training
from hmltc.models.catalogue import RECIPES, make_recipe
from hmltc.models.plan import LocalRunner
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.vectors import SentenceVectors
from hmltc.models.term_model import ridge

pytestmark = pytest.mark.filterwarnings("ignore:.*(CUDA is not available|without cuDNN)")

STORED = RELEASES / "0.2.0"
BRIEF = FAST | {"epochs": 1}
ONE_EPOCH = {"epochs": 1, "strategy": "flat"}
FLOAT32 = {"precision": "float32"}
CASES = {name: MODELS[name] for name in ("hiercon", "unec", "dataless", "svm")} | {
    "fast": ("fast", BRIEF | {"second_layer": 4}),
    "fast-concepts": ("fast-concepts", BRIEF | {"groups": 20}),
    "weak": ("weak", {"student": BRIEF, "dimensions": 16}),
    "student": ("student", BRIEF | {"teacher": str(STORED / "models/svm")}),
    "ensemble": ("ensemble", {"models": [str(STORED / "models" / name) for name in ("bilstm", "svm")]}),
    "wide": ("wide", {"terms": 600, "width": 8, "epochs": 1}),
    "encoder": (
        "encoder",
        {"pretrained": "bert", "encoding": FLOAT32, "width": 8, "epochs": 1, "fast": BRIEF},
    ),
    "weshclass": (
        "weshclass",
        MODELS["weshclass"][1]
        | {"generator": "lstm", "language_model_epochs": 1, "rounds": 1, "max_words": 12},
    ),
    "bilstm": ("scihtc", NEURAL | ONE_EPOCH | {"encoder": "bilstm", "dimensions": 8}),
    "xmlcnn": ("scihtc", NEURAL | ONE_EPOCH | {"encoder": "xmlcnn", "dimensions": 8}),
    "multitask": ("scihtc", BERT | ONE_EPOCH | {"keywords": "multitask"}),
    "shared-trunk": ("scihtc", BERT | {"epochs": 1, "shared_trunk": True}),
}


@dataclass
class WatchingRunner:
    """Notes for each fit whether it asked for a GPU, and whether it computed on one."""

    runner: LocalRunner
    cuda: PretendCuda
    use_gpu: bool = True
    workers: int = 1
    seen: set = field(default_factory=set)

    def __call__(self, fits):
        self.cuda.used.clear()
        results = self.runner(fits)
        self.seen.add((any(fit.uses_gpu for fit in fits), bool(self.cuda.used)))
        return results


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert"))


def test_every_recipe_has_a_case():
    assert {recipe for recipe, _ in CASES.values()} == set(RECIPES)


@pytest.mark.engine
@pytest.mark.parametrize("case", CASES)
def test_a_recipe_fits_on_a_gpu_if_it_asks_for_one_and_scores_alike_on_any_device(
    case, bert, tmp_path, monkeypatch
):
    name, settings = CASES[case]
    if "pretrained" in settings:
        settings = settings | {"pretrained": bert}
    if case == "fast":
        monkeypatch.setattr(ridge, "MAX_PAPERS", 0)  # as for a large corpus, whose linear part uses torch too
    corpus = Corpus.open(STORED / "corpus")
    papers = corpus.labelled("test").head(5)
    work = Location.of(tmp_path)
    with PretendCuda() as cuda:
        runner = WatchingRunner(LocalRunner(work / "fits"), cuda)
        job = Training(corpus, runner, work, lambda: Location.of(STORED / "concepts"))
        with granted("cuda:0"):
            scorer = make_recipe(name, settings).fit(job).scorer
        assert runner.seen <= {(True, True), (False, False)}
        scores = []
        for device in ("cuda:0", "cuda:1", "cpu"):
            with granted(device):
                scores.append(score_array(scorer, papers))
    assert scores[0].any()
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-3)


def test_a_sentence_encoder_follows_the_gpu_of_each_task(bert, tmp_path):
    encoder = SentenceVectors.prepare(bert, EncoderSettings(**FLOAT32), Location.of(tmp_path), "").encoder
    used = []
    with PretendCuda() as cuda:
        for device in ("cuda:0", "cuda:1", "cpu"):
            with granted(device):
                encoder.embed(["moves it"])
                cuda.used.clear()
                encoder.embed(["tides"])
            used.append(sorted(cuda.used))
    assert used == [["cuda:0"], ["cuda:1"], []]


@pytest.mark.parametrize(
    "fault",
    [
        lambda: torch.ones(2, device="cuda:0") + torch.ones(2),
        lambda: torch.ones(2).to("cuda:0") @ torch.ones(2).to("cuda:1"),
        lambda: torch.nn.Linear(2, 2).to("cuda:0")(torch.ones(2)),
        lambda: (torch.ones(2, device="cuda:0") * 2)[:1].numpy(),
        lambda: torch.ones(2)[torch.zeros(1, dtype=torch.long, device="cuda:0")],
        lambda: torch.rand(2, device="cuda:0", generator=torch.Generator()),
    ],
)
def test_the_pretence_raises_where_cuda_would(fault):
    with PretendCuda(), pytest.raises((RuntimeError, TypeError), match="cuda"):
        fault()
