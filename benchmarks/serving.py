"""Requests per second and their latency, from `hmltc serve` and from Annif's own server.

Both serve a model of the same arXiv papers, in one process under uvicorn. Each client has one connection, and
sends its next request when it has the answer to the last. The clients share the machine with the server.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import psutil
import pyarrow.parquet as pq
from measure import arguments, hmltc, measured, print_table, work_in
from peers import HERE, peers_python, write_splits

from hmltc.data.corpus import Corpus

PROJECT = "/v1/projects/peer"
BATCH = 32


@dataclass(frozen=True)
class Load:
    name: str
    clients: int
    path: str
    media_type: str
    bodies: list[bytes]


def loads(texts: list[str]) -> list[Load]:
    form = "application/x-www-form-urlencoded"
    forms = [urlencode({"text": text}).encode() for text in texts]
    batches = [
        json.dumps({"documents": [{"text": text} for text in texts[start : start + BATCH]]}).encode()
        for start in range(0, len(texts) - BATCH + 1, BATCH)
    ]
    return [
        Load("suggest", 1, f"{PROJECT}/suggest", form, forms),
        Load("suggest", 16, f"{PROJECT}/suggest", form, forms),
        Load(f"suggest-batch of {BATCH}", 16, f"{PROJECT}/suggest-batch", "application/json", batches),
    ]


def train_both(data: Path, papers: int, python: Path) -> None:
    pq.write_table(pq.read_table(data / "train.parquet")[:papers], "papers.parquet")
    hmltc("prepare", "papers.parquet", "--taxonomy", data / "taxonomy.tsv", "--out", "corpus")
    hmltc("train", "corpus", "--recipe", "fast", "--local", "--out", "model")
    write_splits(Corpus.open("corpus"))
    measured([python, HERE / "peer_models.py", "annif", "train"])


@contextmanager
def started(command: Sequence[Any], environment: dict[str, str]) -> Iterator[tuple[psutil.Process, int]]:
    """The server's process and its port on loopback, once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [str(word) for word in (*command, "--host", "127.0.0.1", "--port", port)]
    with psutil.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    raise subprocess.CalledProcessError(server.returncode, words)
                time.sleep(0.2)
            yield server, port
        finally:
            with suppress(psutil.NoSuchProcess):
                server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def client(load: Load, port: int, number: int, seconds: float) -> list[float]:
    """The latency of each request. It sends at least one."""
    latencies: list[float] = []
    end = time.perf_counter() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for body in cycle(load.bodies[number :: load.clients]):
            sent = time.perf_counter()
            if latencies and sent >= end:
                break
            connection.request("POST", load.path, body, {"Content-Type": load.media_type})
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200 and b'"uri"' in answer, answer
            latencies.append(time.perf_counter() - sent)
    return latencies


def figures(load: Load, server: psutil.Process, port: int, seconds: float) -> dict[str, Any]:
    client(load, port, 0, 0)  # Annif loads its model on the first request.
    cpu_before = sum(server.cpu_times()[:2])
    start = time.perf_counter()
    with ThreadPoolExecutor(load.clients) as pool:
        runs = pool.map(lambda number: client(load, port, number, seconds), range(load.clients))
        latencies = 1000 * np.concatenate(list(runs))
    elapsed = time.perf_counter() - start
    cpu_seconds = sum(server.cpu_times()[:2]) - cpu_before
    return {
        "Request": load.name,
        "Clients": load.clients,
        "Requests": len(latencies),
        "Requests per s": f"{len(latencies) / elapsed:,.1f}",
        "Median, ms": f"{np.median(latencies):,.1f}",
        "99th percentile, ms": f"{np.percentile(latencies, 99):,.1f}",
        "Server's CPU ms per request": f"{1000 * cpu_seconds / len(latencies):,.1f}",
    }


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--papers", type=int, default=4000, help="how many papers the models are made from")
    parser.add_argument("--seconds", type=float, default=10, help="the length of each load")
    parser.add_argument(
        "--python", type=lambda path: Path(path).absolute(), help="an interpreter that has Annif"
    )
    options = parser.parse_args()
    folder = options.work / f"serving-{options.papers}"
    python = options.python or peers_python(options.work / "peers-venv")
    if not (folder / "trained").exists():
        shutil.rmtree(folder, ignore_errors=True)
    work_in(folder)
    if not Path("trained").exists():
        train_both(options.data / "arxiv", options.papers, python)
        Path("trained").touch()

    test = pq.read_table(options.data / "arxiv/test.parquet")[:2048].to_pylist()
    texts = [" ".join(f"{paper['title']} {paper['abstract']}".split()) for paper in test]
    annif = folder / "annif"
    servers = {
        "hmltc": ([sys.executable, "-m", "hmltc", "serve", "peer=model"], {}),
        "Annif": (
            [python, "-P", "-m", "uvicorn", "annif:create_app", "--factory", "--log-level", "warning"],
            {"ANNIF_PROJECTS": f"{annif}/projects.cfg", "ANNIF_DATADIR": str(annif), "NLTK_DATA": str(annif)},
        ),
    }
    rows = []
    for name, (command, environment) in servers.items():
        with started(command, environment) as (server, port):
            rows += [{"Server": name} | figures(load, server, port, options.seconds) for load in loads(texts)]
    print_table(rows)
