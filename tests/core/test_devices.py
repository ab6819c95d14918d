"""The choice of a device. Only torch's count of GPUs and their UUIDs are stood in for."""

import contextvars
import json
import os
import subprocess
from pathlib import Path

import pytest

from hmltc.core import devices
from hmltc.core.devices import GpuAddress, Gpus, choose_device, follow_spark_task, gpus_allowed, granted
from hmltc.core.errors import ClusterError
from hmltc.core.storage import Location
from hmltc.models.plan import Fit, LocalRunner


@pytest.fixture
def machine(monkeypatch):
    def set_up(gpus, visible=None):
        monkeypatch.setattr(devices, "gpu_count", lambda: gpus)
        monkeypatch.setattr(devices, "gpu_uuid", lambda ordinal: f"5eed-000{ordinal}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    yield set_up
    devices._claim_slot.cache_clear()
    while devices._held_slots:
        devices._held_slots.pop().close()


@pytest.mark.parametrize(
    ("grant", "gpus", "visible", "expected"),
    [
        (Gpus.ANY, 0, None, "cpu"),
        (Gpus.ANY, 2, None, "cuda:0"),
        (Gpus.NONE, 2, None, "cpu"),
        (Gpus.SHARED, 0, None, "cpu"),
        (Gpus.SHARED, 1, None, "cuda:0"),
        ("cpu", 2, None, "cpu"),
        ("cuda:1", 2, None, "cuda:1"),
        (GpuAddress("3"), 4, None, "cuda:3"),
        (GpuAddress("0"), 2, "4,6", "cuda:0"),
        (GpuAddress("1"), 2, "4,6", "cuda:1"),
        (GpuAddress("6"), 2, "4,6", "cuda:1"),
        (GpuAddress("1"), 2, "GPU-aa,GPU-bb", "cuda:1"),
        (GpuAddress("MIG-bb"), 1, "MIG-bb", "cuda:0"),
        (GpuAddress("GPU-5eed-0002"), 4, None, "cuda:2"),
        (GpuAddress("0"), 0, None, "cpu"),
    ],
)
def test_the_device(machine, grant, gpus, visible, expected):
    machine(gpus, visible)
    with granted(grant):
        assert choose_device() == expected
    assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible


def test_an_address_that_names_no_visible_gpu_is_refused(machine):
    machine(2, "4,6")
    with granted(GpuAddress("5")), pytest.raises(ClusterError, match=r"'5'.* 2 GPUs .*4,6"):
        choose_device()


def test_a_spark_worker_follows_each_task(machine):
    def task(addresses, is_local):
        follow_spark_task(addresses, is_local=is_local)
        return choose_device()

    machine(2)
    worker = contextvars.copy_context()
    tasks = [(["1"], False), (["0"], False), ([], False), ([], True), (["1"], True)]
    assert [worker.run(task, *each) for each in tasks] == ["cuda:1", "cuda:0", "cpu", "cuda:0", "cuda:1"]


def test_the_workers_of_a_local_spark_spread_over_the_gpus_and_the_rest_take_cpus(machine):
    def new_worker():
        devices._claim_slot.cache_clear()
        with granted(Gpus.SHARED):
            return choose_device()

    machine(2)
    assert [new_worker() for _ in range(5)] == ["cuda:0", "cuda:1", "cuda:0", "cuda:1", "cpu"]
    devices._held_slots.pop(1).close()  # as when its worker dies
    assert new_worker() == "cuda:1"


@pytest.mark.parametrize(
    ("outer", "use_gpu", "needs_torch", "expected"),
    [
        (Gpus.ANY, True, True, "cuda:0"),
        (Gpus.ANY, False, True, "cpu"),
        (Gpus.ANY, True, False, "cpu"),
        ("cuda:1", True, True, "cuda:1"),  # a trial of a sweep, on a Ray worker
        ("cpu", True, True, "cpu"),
    ],
)
def test_all_code_in_a_fit_gets_the_fits_device(machine, tmp_path, outer, use_gpu, needs_torch, expected):
    def work(context):
        seen.extend([context.device, choose_device()])
        return {}

    machine(2)
    seen = []
    with granted(outer):
        LocalRunner(Location.of(tmp_path), use_gpu=use_gpu)([Fit("a", work, 0, needs_torch=needs_torch)])
    assert seen == [expected, expected]


def test_a_ban_on_gpus_ends_with_its_block(machine):
    machine(1)
    with gpus_allowed(False), gpus_allowed(True):
        assert choose_device() == "cpu"
    assert choose_device() == "cuda:0"


@pytest.mark.parametrize(("visible", "addresses"), [("4,6", ["0", "1"]), ("GPU-aa", ["0"]), ("", [])])
def test_the_discovery_script_numbers_the_visible_gpus(visible, addresses):
    script = Path(__file__).parents[2] / "jobs/find-gpus.sh"
    printed = subprocess.check_output(script, env=os.environ | {"CUDA_VISIBLE_DEVICES": visible})
    assert json.loads(printed) == {"name": "gpu", "addresses": addresses}
