"""Time and memory of a command and of every process that it starts."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_limits


@dataclass
class Measurement:
    seconds: float = 0
    cpu_seconds: float = 0
    peak_gb: float = 0  # of all its processes together, with shared pages counted once
    peak_gb_by_role: dict[str, float] = field(default_factory=dict)  # the largest driver, JVM and worker
    output: str = ""

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def figures(self) -> dict[str, Any]:
        return {
            "Seconds": round(self.seconds),
            "CPU s": round(self.cpu_seconds),
            "Peak GB": f"{self.peak_gb:.1f}",
        }

    def memory_by_role(self) -> dict[str, str]:
        return {
            f"{role}, GB": f"{self.peak_gb_by_role.get(role, 0):.2f}" for role in ("Driver", "JVM", "Worker")
        }


def measured(command: Sequence[Any]) -> Measurement:
    result, cpu, started = Measurement(), dict[int, float](), time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor(1) as waiter:
        process = psutil.Popen([str(word) for word in command], stdout=output)
        ended = waiter.submit(lambda: (process.wait(), time.perf_counter()))
        for tick in takewhile(lambda _: not wait([ended], 1).done, count()):
            _sample(process, result, cpu, is_thorough=tick % 4 == 0)
        code, result.seconds, result.cpu_seconds = (
            ended.result()[0],
            ended.result()[1] - started,
            sum(cpu.values()),
        )
        output.seek(0)
        result.output = output.read()
    if code:
        raise subprocess.CalledProcessError(code, process.args)
    return result


def _sample(root: psutil.Process, result: Measurement, cpu: dict[int, float], is_thorough: bool) -> None:
    """Finding the shared pages takes time from the job, so only some samples do it."""
    total = 0.0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info() if is_thorough else process.memory_info()
                total += getattr(memory, "pss", memory.rss) / 1e9
                role = "Driver" if process is root else "JVM" if process.name() == "java" else "Worker"
                result.peak_gb_by_role[role] = max(result.peak_gb_by_role.get(role, 0), memory.rss / 1e9)
                cpu[process.pid] = sum(process.cpu_times()[:2])
    if is_thorough:
        result.peak_gb = max(result.peak_gb, total)


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs in this process, on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
    return min(times)


def saved(file: Path, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON. It is done only if no earlier run left the file."""
    if not file.exists():
        file.write_text(json.dumps(work()))
    return json.loads(file.read_text())


def hmltc(*arguments: Any) -> Measurement:
    return measured([sys.executable, "-m", "hmltc", *arguments, "--json"])


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda path: Path(path).absolute(), help="the folder of data sets")
    parser.add_argument("--work", type=lambda path: Path(path).absolute(), default="runs/benchmarks")
    return parser


def work_in(folder: Path) -> None:
    """Work in a folder of the benchmark's own, which also gets its MLflow store."""
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print Markdown."""
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings), *([str(row.get(h, "")) for h in headings] for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
