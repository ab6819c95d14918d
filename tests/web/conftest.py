import pytest
import requests
from support.reviews import copy_to_review, served

from hmltc.commands.options.servers import ServeOptions
from hmltc.commands.serve import load_projects, serving_application


@pytest.fixture(scope="session")
def http():
    with requests.Session() as session:
        session.trust_env = False  # A developer's proxy must not see these requests.
        yield session


@pytest.fixture
def reviewable(model, tmp_path):
    return copy_to_review(model, tmp_path / "review")


@pytest.fixture(scope="module")
def server(model):
    """The address of `hmltc serve`, with the projects `model` and `second`."""
    options = ServeOptions([model, f"second={model}"], max_bytes=50_000)
    with served(serving_application(load_projects(options), options)) as url:
        yield url
