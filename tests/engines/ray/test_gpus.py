"""A Ray that counts a GPU which torch cannot use, started under a TMPDIR as long as Slurm's."""

import tempfile

import pytest

from hmltc.core.devices import why_no_gpu
from hmltc.core.errors import ClusterError
from hmltc.core.storage import Location
from hmltc.engines.ray import runner
from hmltc.engines.ray.cluster import connected
from hmltc.engines.ray.resources import ResourceRequest
from hmltc.models.plan import Fit

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module", autouse=True)
def scratch(tmp_path_factory):
    if not why_no_gpu():
        pytest.skip("torch can use a GPU here")
    folder = tmp_path_factory.mktemp("scratch") / "slurm_job_12345678" / ("x" * 40)
    folder.mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
        patch.setenv("TMPDIR", str(folder))
        patch.delenv("RAY_TMPDIR", raising=False)
        patch.setattr(tempfile, "tempdir", None)
        with connected():
            yield folder


def test_rays_files_stay_in_the_long_folder(scratch):
    assert list(scratch.glob("ray/session_*/sockets/raylet"))


def test_training_goes_to_the_cpus_and_says_why(tmp_path, monkeypatch):
    def fit(context):
        import ray

        return {"on_cpu": context.device == "cpu", "gpus": len(ray.get_gpu_ids())}

    warnings = []
    monkeypatch.setattr(runner.log, "warning", lambda text, *values: warnings.append(text % values))
    results = runner.RayRunner(Location.of(tmp_path), print, ResourceRequest())([Fit("a", fit, 0)])
    assert results["a"].metrics == {"on_cpu": 1, "gpus": 0}
    assert len(warnings) == 1
    assert f"Training on the CPUs: Ray counts GPUs, but {why_no_gpu()}" in warnings[0]


def test_gpus_that_were_asked_for_are_not_silently_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "why_workers_have_no_gpu", why_no_gpu)  # the same answer, sooner
    with pytest.raises(ClusterError, match=r"Asked for GPUs, but torch .* install a build"):
        runner.RayRunner(Location.of(tmp_path), print, ResourceRequest(1, 1, 1))([Fit("a", print, 0)])


def test_in_a_mixed_plan_only_the_fits_with_torch_get_a_gpu(monkeypatch):
    monkeypatch.setattr(runner, "why_workers_have_no_gpu", lambda: None)
    stages = runner.plan_stages(
        ResourceRequest(), [Fit("fast", print, 0), Fit("svm", print, 0, needs_torch=False)]
    )
    gpus = [(fits[0].name, runner.reserve_workers(request, fits).gpus) for request, fits in stages]
    assert gpus == [("svm", 0), ("fast", 1)]
