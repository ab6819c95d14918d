"""A first champion, and the way back from a later one."""

import pytest
from support.release import RELEASES

import hmltc
from hmltc.core.storage import Location
from hmltc.tracking.registry import Registry

MODELS = RELEASES / "0.2.0/models"
pytestmark = pytest.mark.usefixtures("mlflow_client")


@pytest.fixture
def unseen(write_jsonl, tmp_path):
    def write(labels):
        return write_jsonl(
            tmp_path / "new.jsonl", [{"id": "new", "title": "Colouring planar graphs", **labels}]
        )

    return write


@pytest.mark.parametrize("labels", [{}, {"labels": ["bio.ecology"]}])
def test_a_first_champion_must_get_something_right(labels, unseen):
    with pytest.raises(hmltc.InputError):
        hmltc.promote(MODELS / "fast", unseen(labels), name="unproved")
    assert Registry.open("unproved").champion() is None


def crown(registry, model, beaten):
    folder = Location.of(MODELS / model)
    verdict = {"outcome": "better" if beaten else "first", "contest": None}
    version = registry.register(folder, hmltc.load(folder).manifest, {"champion": beaten}, verdict)
    registry.crown(version, beaten)


def test_a_withdrawn_champion_stays_out_until_it_is_asked_for(unseen, mlflow_client, cli):
    papers = unseen({"labels": ["math.graphs"]})
    assert hmltc.promote(MODELS / "fast", papers, name="returning")["outcome"] == "first"
    assert cli("rollback", "models:/returning").code == 3
    registry = Registry.open("returning")
    crown(registry, "svm", 1)
    crown(registry, "weak", 2)
    mlflow_client.delete_model_version_tag("returning", "3", "hmltc.replaced")  # as release 0.2.0 left it

    assert cli("rollback", "models:/returning").code == 0
    assert hmltc.load("models:/returning@champion").manifest["recipe"] == "svm"
    for _ in range(2):
        again = hmltc.promote(MODELS / "weak", papers, name="returning")
        assert (again["outcome"], again["champion"]) == ("withdrawn", 2)
    assert registry.roll_back() == {"name": "returning", "champion": 1, "withdrawn": 2}
    assert registry.roll_back(to=3)["champion"] == 3
    assert hmltc.promote(MODELS / "weak", papers, name="returning")["outcome"] == "already_champion"
    with pytest.raises(hmltc.InputError):
        registry.roll_back(to=9)
    assert registry.champion() == 3
