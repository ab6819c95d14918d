"""Plans on real Ray Train. The fits are closures, so that workers need not import this file."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import hmltc
from hmltc.core.errors import ClusterError, InputError
from hmltc.core.machine import cores
from hmltc.core.storage import Location
from hmltc.engines.ray.cluster import connected, standing_by
from hmltc.engines.ray.fit_queue import FitQueue, NoFit
from hmltc.engines.ray.resources import ResourceRequest, WorkerGroup, size_group, split_by_device
from hmltc.engines.ray.runner import RayRunner
from hmltc.models.plan import Fit, LocalRunner

needs_two_cores = pytest.mark.skipif(cores() < 2, reason="two workers need two cores")


def test_a_child_is_drawn_as_soon_as_its_own_parent_is_done():
    queue = FitQueue({"a": [], "b": [], "a1": ["a"], "b1": ["b"]}, [], [], workers=3)
    assert [queue.draw(rank) for rank in range(3)] == ["a", "b", NoFit.WAIT]
    queue.finish("b", 1)
    assert queue.draw(2) == "b1"
    queue.restart(["b", "b1"])
    assert [queue.draw(1), queue.draw(0)] == ["a", NoFit.WAIT]


def test_a_fit_waits_for_all_that_it_depends_on():
    queue = FitQueue({"a": [], "b": [], "both": ["a", "b"]}, [], [], workers=2)
    assert [queue.draw(0), queue.draw(1)] == ["a", "b"]
    queue.finish("a", 0)
    assert queue.draw(0) is NoFit.WAIT
    queue.finish("b", 1)
    assert queue.draw(0) == "both"


def test_a_fit_reads_the_fits_before_it_and_is_done_again_when_one_changes(tmp_path):
    def write(value, context):
        (context.out / "value.json").write_json(value)
        return {}

    def add(context):
        return {"sum": sum((folder / "value.json").read_json() for folder in context.inputs.values())}

    def total(**values):
        fits = [Fit(name, partial(write, value), value, needs_torch=False) for name, value in values.items()]
        fits.append(Fit("sum", add, None, needs_torch=False, after=tuple(values)))
        return LocalRunner(Location.of(tmp_path))(fits)["sum"].metrics["sum"]

    assert total(a=1, b=2) == 3
    assert total(a=1, b=5) == 6


def test_every_worker_draws_a_shared_fit_once():
    queue = FitQueue({"one": [], "two": []}, ["one", "two"], [], workers=2)
    for name in ("one", "two"):
        assert queue.draw(0) == name
        queue.finish(name, 0)
        assert [queue.draw(0), queue.draw(1)] == [NoFit.WAIT, name]
        queue.finish(name, 1)
    assert queue.draw(0) == NoFit.STOP


@pytest.mark.parametrize(
    ("nodes", "fits", "expected"),
    [
        ([{"CPU": 8}], [{}] * 2, WorkerGroup(2, 4, 0)),
        ([{"CPU": 3}, {"CPU": 3}], [{}] * 50, WorkerGroup(6, 1, 0)),
        ([{"CPU": 16, "GPU": 2}], [{}] * 50, WorkerGroup(2, 8, 1)),
        ([{"CPU": 16, "GPU": 2}], [{"needs_torch": False}] * 4, WorkerGroup(4, 4, 0)),
        ([{"CPU": 16, "GPU": 2}], [{"small": True}] * 50, WorkerGroup(8, 2, 0.25)),
        ([{"CPU": 16, "GPU": 2}], [{"small": True, "shared": True}], WorkerGroup(2, 8, 1)),
    ],
)
def test_the_group_suits_the_cluster(nodes, fits, expected):
    assert size_group(ResourceRequest(), nodes, [Fit("f", print, None, **fit) for fit in fits]) == expected


def test_fits_that_need_no_gpu_go_first_unless_they_wait_for_another():
    fits = [
        Fit("svm", print, 0, needs_torch=False),
        Fit("fast", print, 0, parent="svm"),
        Fit("merge", print, 0, needs_torch=False, after=("fast",)),
        Fit("resumed", print, 0, needs_torch=False, parent="finished earlier"),
    ]
    stages = [[fit.name for fit in stage] for stage in split_by_device(fits)]
    assert stages == [["svm", "resumed"], ["fast", "merge"]]


def test_a_rerun_does_only_what_changed(tmp_path):
    def plan(b):
        return [
            Fit(name, lambda context: {}, inputs, parent)
            for name, inputs, parent in [("a", 1, None), ("b", b, "a"), ("c", 1, "b")]
        ]

    run = LocalRunner(Location.of(tmp_path))
    run(plan(1))
    assert [result.reused for result in run(plan(2)).values()] == [True, False, False]


def ray_processes(mark):
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if (process.info["environ"] or {}).get("HMLTC_TEST_MARK") == mark and process.info[
            "status"
        ] != "zombie":
            found.append(process)
    return found


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_asking_for_too_much_ends_with_code_5_and_leaves_no_process(cold_cli, corpus, tmp_path):
    mark = {"HMLTC_TEST_MARK": str(tmp_path), "SPT_NOENV": "1", "CUDA_VISIBLE_DEVICES": ""}
    outcome, _ = cold_cli(
        "train", corpus, "--out", tmp_path / "m", "--workers", 999, "--gpus-per-worker", 1, env=mark
    )
    assert outcome.code == 5
    assert "Asked for 999 workers with 1 CPUs and 1 GPUs each" in outcome.err
    assert f"has {cores()} CPUs and 0 GPUs" in outcome.err
    wait_until(lambda: not ray_processes(str(tmp_path)), 30)
    assert not (tmp_path / "m/manifest.json").exists()


@pytest.mark.engine
def test_a_ray_that_stands_by_serves_each_connection_and_keeps_others_out(tmp_path, monkeypatch):
    import ray

    monkeypatch.setenv("HMLTC_TEST_MARK", str(tmp_path))
    monkeypatch.setenv("SPT_NOENV", "1")
    addresses = []
    with standing_by():
        for _ in range(2):
            with connected() as owns_ray:
                addresses.append(ray.get_runtime_context().gcs_address)
            assert owns_ray and not ray.is_initialized()
        stranger = f"import ray; ray._raylet.GcsClient({addresses[0]!r}).internal_kv_keys(b'')"
        wrong_token = os.environ | {"RAY_AUTH_TOKEN": "wrong"}
        refused = subprocess.run([sys.executable, "-c", stranger], env=wrong_token, capture_output=True)
        assert b"AuthenticationError" in refused.stderr
    assert addresses[0] == addresses[1] and addresses[0].startswith("127.0.0.1:")
    wait_until(lambda: not ray_processes(str(tmp_path)), 30)


DRIVER = """
import sys, time
from pathlib import Path
from hmltc.models.plan import Fit
from hmltc.engines.ray.resources import ResourceRequest
from hmltc.engines.ray.runner import RayRunner
from hmltc.core.storage import Location

def hang(context, flag=Path(sys.argv[1], "hanging")):
    flag.touch()
    time.sleep(600)

fits = [Fit("a", lambda context: {"x": 1}, 0), Fit("b", hang, 0, "a")]
RayRunner(Location.of(sys.argv[1]), print, ResourceRequest(1))(fits)
"""


@pytest.mark.engine
def test_a_killed_driver_leaves_no_process_and_loses_no_finished_fit(tmp_path):
    mark = {"HMLTC_TEST_MARK": str(tmp_path), "SPT_NOENV": "1"}
    driver = subprocess.Popen([sys.executable, "-c", DRIVER, tmp_path], env=os.environ | mark)
    try:
        wait_until(lambda: (tmp_path / "hanging").exists() or driver.poll() is not None)
        assert len(ray_processes(str(tmp_path))) > 3
    finally:
        driver.kill()
        driver.wait()
    wait_until(lambda: not ray_processes(str(tmp_path)), 90)
    again = LocalRunner(Location.of(tmp_path))(
        [Fit("a", None, 0), Fit("b", lambda context: {"x": 2}, 0, "a")]
    )
    assert [(result.reused, result.metrics["x"]) for result in again.values()] == [(True, 1), (False, 2)]


@pytest.mark.usefixtures("ray_cluster")
class TestOnTheCallersRay:
    @needs_two_cores
    def test_workers_outlive_fits_and_a_killed_one_is_replaced(self, tmp_path):
        def together(context):
            import torch

            total = torch.tensor(context.rank + 1)
            torch.distributed.all_reduce(total)
            return {"total": total.item()}

        def step(context, name, wait_for=None):
            with (tmp_path / "log").open("a") as log:
                print(json.dumps([name, os.getpid()]), file=log)
            (tmp_path / f"{name}.started").touch()
            while wait_for and not (tmp_path / wait_for).exists():
                time.sleep(0.05)
            if name == "dies" and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return {"parent_is_done": Path(context.parent.path, "result.json").exists()}

        def fit(name, parent, wait_for=None):
            return Fit(name, lambda context: step(context, name, wait_for), 0, parent)

        # `slow` ends only once its sibling's child has begun, so the plan cannot go level by level.
        fits = [
            Fit("trunk", together, 0, shared=True),
            fit("slow", "trunk", "child.started"),
            fit("quick", "trunk"),
        ]
        fits += [fit("child", "quick"), fit("dies", "slow")]
        seen = []
        results = RayRunner(Location.of(tmp_path / "fits"), seen.append, ResourceRequest(2, 1, 0))(fits)
        assert results["trunk"].metrics == {"total": 3}
        assert all(results[fit.name].metrics["parent_is_done"] for fit in fits[1:])
        assert sorted(result.name for result in seen) == sorted(results)
        log = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
        assert [[name for name, _ in log].count(name) for name in ("slow", "quick", "dies")] == [1, 1, 2]
        assert len({pid for _, pid in log[:4]}) == 2

    @needs_two_cores
    def test_a_trunk_on_two_workers_then_its_tops_in_tree_order(self, corpus, tmp_path):
        settings = {"encoder": "xmlcnn", "shared_trunk": True, "min_papers": 25, "max_tokens": 40}
        settings |= {"dimensions": 32, "epochs": 12, "batch_size": 16, "positive_weights": [1]}
        result = hmltc.train(corpus, out=tmp_path / "m", recipe="scihtc", settings=settings, workers=2)
        assert (result["counts"]["topics"], result["counts"]["fits"]) == (5, 7)
        assert hmltc.evaluate(tmp_path / "m", corpus)["by_level"][0]["micro_f1"] > 0.7

    def test_fits_that_need_no_torch_run_without_it(self, tmp_path):
        fit = Fit("a", lambda context: {"has_torch": "torch" in sys.modules}, 0, needs_torch=False)
        results = RayRunner(Location.of(tmp_path), print, ResourceRequest(1))([fit])
        assert results["a"].metrics == {"has_torch": 0}

    def test_a_refusal_is_not_retried_and_ray_stays_up(self, tmp_path):
        import ray

        def refuse(context):
            with (tmp_path / "log").open("a") as log:
                log.write("x")
            raise InputError("These papers will not do.")

        with pytest.raises(InputError, match="will not do"):
            RayRunner(Location.of(tmp_path), print, ResourceRequest(1))([Fit("a", refuse, 0)])
        with pytest.raises(ClusterError, match="room for"):
            RayRunner(Location.of(tmp_path), print, ResourceRequest(999))([Fit("a", refuse, 0)])
        assert (tmp_path / "log").read_text() == "x"
        assert ray.is_initialized()


def test_workers_reserve_the_memory_that_their_fits_declare():
    nodes = [{"CPU": 8, "GPU": 1, "memory": 10e9}, {"CPU": 8, "memory": 5e9}]
    fits = [Fit("f", print, None, cpu_only=True, memory=4 * 10**9)] * 6
    group = size_group(ResourceRequest(), nodes, fits)
    assert (group.workers, group.bundle) == (3, {"CPU": 4, "memory": 4e9})
    huge = [Fit("f", print, None, cpu_only=True, memory=35 * 10**9)] * 2
    with pytest.raises(ClusterError, match=r"35\.0 GB .* largest node .* 10\.0 GB"):
        size_group(ResourceRequest(), nodes, huge)
    assert size_group(ResourceRequest(ignore_memory=True), nodes, huge).workers == 1
