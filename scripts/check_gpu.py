"""`make check-gpu`: train and classify on this machine's GPU, and compare with the CPU. It needs no network.

The transformer has MiniLM's shape and random weights, so its speed is real and its accuracy is not.
"""

# ruff: noqa: T201

import argparse
import json
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import run
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel, PreTrainedTokenizerFast

import hmltc
from hmltc.core.devices import choose_device, gpus_allowed, why_no_gpu
from hmltc.engines.ray.cluster import connected
from hmltc.models.hugging_face import quiet
from hmltc.models.sentences.encoder import paper_texts
from hmltc.models.sentences.packing import agreement

SAMPLE = Path(hmltc.__file__).parent / "sample"
MAX_TOKENS = 100
COMPARED_PAPERS = 200
MAX_SCORE_GAP = 0.005  # between one model's scores on the two devices
MIN_COSINE = 0.95  # about their centre, between one encoder's vectors on the two devices
MAX_ACCURACY_GAP = 0.1  # between two trainings
MIN_MEGABYTES = 100  # A process that uses a GPU holds more than this on it.


@dataclass(frozen=True)
class Case:
    recipe: str
    settings: dict[str, Any]
    # Mixed precision and dropout make a network's training differ by device, and these are barely trained.
    repeats_on_cpu: bool = True


@dataclass
class Usage:
    seconds: float = 0.0
    busy_percent: float = 0.0
    added_megabytes: float = 0.0

    def __str__(self) -> str:
        return f"GPU {self.busy_percent:3.0f}% busy, +{self.added_megabytes:,.0f} MB"


def cases(work: Path) -> dict[str, Case]:
    bert = str(work / "bert")
    network = {
        "min_papers": 25,
        "epochs": 2,
        "batch_size": 16,
        "positive_weights": [1],
        "max_tokens": MAX_TOKENS,
    }
    return {
        "fast": Case("fast", {}),
        "wide": Case("wide", {}),
        "hiercon": Case("hiercon", {}),
        "weshclass": Case("weshclass", {"pseudo_documents": 100}, False),
        "weak": Case("weak", {"pretrained": bert}),
        "encoder": Case("encoder", {"pretrained": bert}),
        "bilstm": Case("scihtc", network | {"encoder": "bilstm", "keywords": "multitask"}, False),
        "xmlcnn": Case("scihtc", network | {"encoder": "xmlcnn", "shared_trunk": True}, False),
        "transformer": Case("scihtc", network | {"pretrained": bert, "strategy": "flat"}, False),
        "student": Case("student", {"teacher": str(work / "transformer")}),
    }


def write_bert(folder: Path, papers: list[dict[str, Any]], layers: int, width: int) -> None:
    words = {word for paper in papers for word in re.findall(r"\w+|\S", text_of(paper).lower())}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)]
    tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=12,
    )
    torch.manual_seed(0)
    with quiet():
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
        BertModel(config).save_pretrained(folder)


def text_of(paper: dict[str, Any]) -> str:
    return f"{paper['title']} {paper['abstract']}"


def read_gpus() -> tuple[float, float]:
    """The busiest card's percentage, and the megabytes in use on all."""
    query = ["nvidia-smi", "--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"]
    lines = run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    cards = np.array(
        [[float(cell) if cell.isdecimal() else 0 for cell in line.split(", ")] for line in lines]
    )
    return cards[:, 0].max(), cards[:, 1].sum()


@contextmanager
def measured(on_gpu: bool) -> Iterator[Usage]:
    def sample() -> None:
        while not ended.wait(0.2):
            samples.append(read())

    read = read_gpus if on_gpu else lambda: (0.0, 0.0)
    usage = Usage()
    samples = [read()]
    ended = threading.Event()
    sampler = threading.Thread(target=sample, daemon=True)
    started = time.perf_counter()
    sampler.start()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - started
        ended.set()
        sampler.join()
    busy, megabytes = np.array(samples).T
    usage.busy_percent = busy.mean()
    usage.added_megabytes = megabytes.max() - megabytes[0]


def first_choice_accuracy(model: Path) -> float:
    """On the whole sample, since the recipes for few labels learn from all of it and keep no dev papers."""
    papers = hmltc.read(SAMPLE / "papers.jsonl")
    rankings = hmltc.load(model).predict(papers)["ranking"].to_pylist()
    pairs = zip(rankings, papers.labels.to_pylist(), strict=True)
    return float(np.mean([bool(set(ranking[:1]) & set(labels)) for ranking, labels in pairs]))


def check_training(name: str, case: Case, work: Path, on_gpu: bool) -> Iterator[str]:
    """Yields what is wrong."""
    arguments = {"recipe": case.recipe, "settings": case.settings}
    if case.recipe in ("hiercon", "weak"):
        hmltc.mine_concepts(work / "corpus", out=work / "concepts", reuse=True)
        arguments["concepts"] = work / "concepts"
    with measured(on_gpu) as usage:
        hmltc.train(work / "corpus", out=work / name, gpus_per_worker=int(on_gpu), **arguments)
    accuracy = first_choice_accuracy(work / name)
    line = f"{name:12} {usage.seconds:5.0f} s on Ray Train, {usage}, top-1 {accuracy:.2f}"
    if on_gpu and usage.added_megabytes < MIN_MEGABYTES:
        yield f"{name} was not trained on the GPU"
    if case.repeats_on_cpu:
        hmltc.train(work / "corpus", out=work / "again", local=True, gpus_per_worker=0, **arguments)
        on_cpu = first_choice_accuracy(work / "again")
        line += f" (CPU {on_cpu:.2f})"
        if not abs(on_cpu - accuracy) <= MAX_ACCURACY_GAP:
            yield f"{name} learns something else than on the CPU"
    print(line, flush=True)


def check_network(model: Path) -> Iterator[str]:
    """One stored network must score alike on both devices."""
    batch = hmltc.read(SAMPLE / "papers.jsonl")
    scores = hmltc.load(model).scorer.score(batch)
    with gpus_allowed(False):
        gap = np.abs(scores - hmltc.load(model).scorer.score(batch)).max()
    print(f"{'':12} its scores are within {gap:.1e} of the CPU's", flush=True)
    if not gap <= MAX_SCORE_GAP:
        yield f"{model.name} scores differently on the CPU"


def check_encoder(model: Path) -> Iterator[str]:
    """A GPU's vectors must be near the CPU's, which has fewer bits. `embed` never reads the cache."""
    texts = paper_texts(hmltc.read(SAMPLE / "papers.jsonl"))
    vectors = hmltc.load(model).scorer.vectors.encoder.embed(texts).astype(np.float32)
    with gpus_allowed(False):
        on_cpu = hmltc.load(model).scorer.vectors.encoder
        cosine = agreement(vectors, on_cpu.embed(texts).astype(np.float32))
    print(f"{'':12} its vectors have a cosine of {cosine:.3f} to the CPU's ({on_cpu.precision})", flush=True)
    if not cosine >= MIN_COSINE:
        yield f"{model.name} gives other vectors on the CPU"


def check_spark(work: Path, papers: list[dict[str, Any]], on_gpu: bool) -> Iterator[str]:
    model = work / "transformer"
    (work / "papers.jsonl").write_text("".join(f"{json.dumps(paper)}\n" for paper in papers))
    with measured(on_gpu) as usage:
        hmltc.classify(model, work / "papers.jsonl", out=work / "index")
    print(
        f"classify     {len(papers) / usage.seconds:8,.0f} papers/s, {usage} (Spark's workers start in this time)"
    )
    if on_gpu and usage.added_megabytes < MIN_MEGABYTES:
        yield "classify did not use the GPU"

    hmltc.export(work / "index", to="jsonl", out=work / "rows.jsonl")
    stored = {row["id"]: row for row in map(json.loads, (work / "rows.jsonl").read_text().splitlines())}
    with gpus_allowed(False):
        expected = hmltc.load(model).predict(papers[:COMPARED_PAPERS]).to_pylist()
    gaps = []
    for row in expected:
        scores = {topic["id"]: topic["score"] for topic in stored[row["id"]]["topics"]}
        gaps += [abs(scores.get(topic["id"], 0) - topic["score"]) for topic in row["topics"]]
    agreeing = sum(gap <= MAX_SCORE_GAP for gap in gaps)
    print(f"{'':12} {agreeing} of {len(gaps)} topics that the CPU gives have the same score in the index")
    # A topic at its threshold may fall on either side.
    if len(stored) != len(papers) or not gaps or agreeing < 0.98 * len(gaps):
        yield "the index differs from the CPU's predictions"


def time_plain_loop(bert: Path, papers: list[dict[str, Any]], on_gpu: bool) -> None:
    device = choose_device()
    texts = [text_of(paper) for paper in papers]
    with measured(on_gpu) as usage, torch.inference_mode(), quiet():
        tokenizer = AutoTokenizer.from_pretrained(bert)
        model = AutoModel.from_pretrained(bert).to(device).eval()
        for start in range(0, len(texts), 256):
            batch = texts[start : start + 256]
            tokens = tokenizer(
                batch, truncation=True, max_length=MAX_TOKENS, padding=True, return_tensors="pt"
            )
            model(**tokens.to(device)).last_hidden_state[:, 0].cpu()
    print(f"transformers {len(texts) / usage.seconds:8,.0f} papers/s, {usage} (a plain loop, float32)")


def check(work: Path, names: list[str] | None, on_gpu: bool) -> Iterator[str]:
    sample = [json.loads(line) for line in (SAMPLE / "papers.jsonl").read_text().splitlines()]
    write_bert(work / "bert", sample, *((6, 384) if on_gpu else (1, 24)))
    hmltc.prepare(SAMPLE / "papers.jsonl", taxonomy=SAMPLE / "taxonomy.tsv", out=work / "corpus")
    with connected():
        for name, case in cases(work).items():
            if names is None or name in (*names, "transformer"):
                yield from check_training(name, case, work, on_gpu)
                if case.recipe == "scihtc":
                    yield from check_network(work / name)
                if case.recipe == "encoder":
                    yield from check_encoder(work / name)
    count = 100_000 if on_gpu else COMPARED_PAPERS
    papers = [sample[number % len(sample)] | {"id": f"paper-{number}"} for number in range(count)]
    yield from check_spark(work, papers, on_gpu)
    time_plain_loop(work / "bert", papers, on_gpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run a small version that needs no GPU")
    parser.add_argument(
        "--only", nargs="*", choices=list(cases(Path())), help="train these, and the transformer"
    )
    arguments = parser.parse_args()
    on_gpu = not arguments.rehearse
    if on_gpu and (reason := why_no_gpu()):
        sys.exit(f"There is no GPU to check: {reason}.")
    print(
        torch.cuda.get_device_name() if on_gpu else "A rehearsal, which shows nothing about a GPU.",
        flush=True,
    )
    for name in (
        "RAY_ADDRESS",
        "SPARK_MASTER",
        "SPARK_REMOTE",
        "MLFLOW_REGISTRY_URI",
        "MLFLOW_EXPERIMENT_ID",
    ):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="hmltc-gpu-") as work:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{work}/mlflow.db"
        os.environ["HMLTC_CACHE"] = f"{work}/cache"
        faults = list(check(Path(work), arguments.only, on_gpu))
    if faults:
        sys.exit(f"Failed: {'; '.join(faults)}.")
    print("Passed." if on_gpu else "The rehearsal passed.")


if __name__ == "__main__":
    main()
