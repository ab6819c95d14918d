"""What Ray and Ray Train add to a small job: one fit that only imports torch, on a Ray that hmltc starts.

Usage: python benchmarks/ray_start.py
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

JOB = """
import sys
from hmltc.models.plan import Fit
from hmltc.engines.ray.resources import ResourceRequest
from hmltc.engines.ray.runner import RayRunner
from hmltc.core.storage import Location

def fit(context):
    import torch
    return {}

RayRunner(Location.of(sys.argv[1]), lambda result: None, ResourceRequest())([Fit("fit", fit, 0)])
"""


def main() -> None:
    """Ray kills its processes without waiting for them, so their CPU time is sampled while they live."""
    seconds: dict[int, float] = {}
    names: dict[int, str] = {}
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        job = psutil.Popen([sys.executable, "-c", JOB, folder], stdout=subprocess.DEVNULL)
        while job.poll() is None:
            with suppress(psutil.Error):
                for process in [job, *job.children(recursive=True)]:
                    times = process.cpu_times()
                    seconds[process.pid] = times.user + times.system
                    words = [word for word in process.cmdline()[:3] if "ray" in word and "\n" not in word]
                    names[process.pid] = (
                        words[0].rpartition("/")[2] if words else names.get(process.pid, "driver")
                    )
            time.sleep(0.2)
    if job.returncode:
        sys.exit(job.returncode)
    for pid in sorted(seconds, key=seconds.__getitem__, reverse=True):
        print(f"{seconds[pid]:6.1f} s  {names.get(pid, '')}")
    print(f"{sum(seconds.values()):6.1f} s of CPU time, {time.perf_counter() - started:.1f} s of wall time")


if __name__ == "__main__":
    main()
