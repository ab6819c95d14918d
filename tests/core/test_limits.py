import os

import pytest

from hmltc.core import machine


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The cgroup of a Slurm job, two levels above the process's own, on a node with 64 cores."""
    task = tmp_path / "slurm/job_7/step_0/task_0"
    task.mkdir(parents=True)
    (task / "memory.max").write_text("max\n")
    (task / "cpu.max").write_text("max 100000\n")
    (tmp_path / "own").write_text("0::/slurm/job_7/step_0/task_0\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    return tmp_path / "slurm/job_7"


def test_limits_above_the_own_cgroup_count(job):
    assert machine.cores() == 64
    (job / "memory.max").write_text("1048576\n")
    (job / "cpu.max").write_text("250000 100000\n")
    assert (machine.cores(), machine.memory()) == (3, 1048576)


def test_a_slurm_job_that_is_not_bound_keeps_to_its_allocation(job, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert machine.cores() == 4
