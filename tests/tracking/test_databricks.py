"""What Databricks asks of MLflow's users. No test opens a client for it: a real SQLite store is given its limits."""

from dataclasses import replace
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.entities.model_registry.model_version_search import ModelVersionSearch
from mlflow.store.entities.paged_list import PagedList

import hmltc
from hmltc.core.folders import read_manifest
from hmltc.core.storage import Location
from hmltc.tracking.mlflow_client import experiment_name, registry_uri, tracking_uri
from hmltc.tracking.models import fetch_model
from hmltc.tracking.registry import Registry

MODELS = Path(__file__).parents[1] / "releases/0.1.0/models"
FIRST = {"outcome": "first", "contest": None}


class UnityCatalogLimits:
    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return getattr(self._client, name)

    def search_model_versions(self, filter_string, page_token=None):
        assert filter_string.count("=") == 1
        page = self._client.search_model_versions(filter_string, 1, page_token=page_token)
        return PagedList([ModelVersionSearch(found.name, found.version, 0) for found in page], page.token)

    def create_model_version(self, name, source, run_id, tags, **options):
        assert not any("." in key for key in tags)
        assert mlflow.models.get_model_info(source).signature.inputs
        return self._client.create_model_version(name, source, run_id, tags, **options)

    def set_model_version_tag(self, name, version, key, value):
        assert "." not in key
        self._client.set_model_version_tag(name, version, key, value)


def register(registry, recipe):
    folder = Location.of(MODELS / recipe)
    return registry.register(folder, read_manifest(folder, "model"), {}, FIRST)


@pytest.mark.parametrize(
    ("tracking", "chosen", "name", "expected"),
    [
        ("databricks", None, "main.library.subjects", "databricks-uc"),
        ("databricks://profile", None, "main.library.subjects", "databricks-uc://profile"),
        ("databricks", None, "subjects", "databricks"),
        ("databricks", "databricks-uc", "subjects", "databricks-uc"),
        ("databricks", "databricks", "main.library.subjects", "databricks"),
        ("http://127.0.0.1:9", None, "main.library.subjects", "http://127.0.0.1:9"),
        ("http://127.0.0.1:9", "sqlite:///other.db", "subjects", "sqlite:///other.db"),
    ],
)
def test_which_registry(tracking, chosen, name, expected, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking)
    if chosen:
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", chosen)
    assert registry_uri(name) == expected


def test_by_default_the_registry_is_in_the_local_store(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert registry_uri("subjects") == tracking_uri() == f"sqlite:///{Path.cwd()}/mlflow.db"


def test_the_experiments_name(monkeypatch):
    assert experiment_name("databricks://profile") == "/Shared/hmltc"
    assert experiment_name("http://databricks") == "hmltc"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/me/subjects")
    assert experiment_name("databricks") == "/Users/me/subjects"


def test_models_are_registered_once_within_unity_catalogs_limits(mlflow_client):
    opened = Registry.open("main.library.subjects")
    registry = replace(opened, client=UnityCatalogLimits(opened.client), is_unity_catalog=True)
    assert [register(registry, recipe) for recipe in ("fast", "svm", "fast", "svm")] == [1, 2, 1, 2]
    assert mlflow_client.get_model_version(registry.name, "2").tags["hmltc_outcome"] == "first"

    papers = [
        {"id": "a", "title": "Colouring planar graphs", "abstract": "Four colours.", "keywords": ["graphs"]},
        {"id": "b", "title": "Chords and melodies", "abstract": None, "keywords": None},
    ]
    loaded = mlflow.pyfunc.load_model(registry.uri(1))
    classifier = hmltc.load(MODELS / "fast")
    assert loaded.predict(pd.DataFrame(papers)).to_dict("records") == classifier.predict(papers).to_pylist()
    titles = pd.DataFrame(papers)[["title"]]
    assert loaded.predict(titles).to_dict("records") == classifier.predict(titles).to_pylist()


def test_a_version_that_the_first_release_tagged_is_found(mlflow_client):
    registry = Registry.open("tagged-earlier")
    fingerprint = read_manifest(Location.of(MODELS / "fast"), "model")["fingerprint"]
    mlflow_client.create_registered_model(registry.name)
    mlflow_client.create_model_version(
        registry.name, str(MODELS / "fast"), tags={"hmltc.fingerprint": fingerprint}
    )
    assert [register(registry, recipe) for recipe in ("fast", "ensemble")] == [1, 2]
    assert mlflow_client.get_model_version(registry.name, "2").tags["hmltc.recipe"] == "ensemble"

    def files(folder):
        return {file.relative_to(folder) for file in folder.files() if not file.name.startswith(".")}

    assert files(fetch_model(registry.uri(2))) == files(Location.of(MODELS / "ensemble"))
