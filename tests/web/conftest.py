import os

import pytest
import requests
from support import browser as browsers
from support import medical
from support.reviews import MODEL, Reviewable, served, write_sample

from hmltc.commands.options.servers import ServeOptions
from hmltc.commands.serve import load_projects, serving_application


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if missing := browsers.missing_programs():
        # In CI, a skip would let broken pages pass.
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The tests of pages need {' and '.join(missing)} on PATH.")
    with browsers.start(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture(scope="session")
def http():
    with requests.Session() as session:
        session.trust_env = False  # A developer's proxy must not see these requests.
        yield session


@pytest.fixture(scope="session")
def sample_index(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def reviewable(sample_index, tmp_path):
    return sample_index.copy(tmp_path)


@pytest.fixture(scope="session")
def medical_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("medical")
    with medical.known_scorer():
        medical.write_collection(folder)
    return Reviewable(folder / "index", folder / "papers.jsonl", folder / "model")


@pytest.fixture
def trials(medical_index, tmp_path):
    with medical.known_scorer():
        yield medical_index.copy(tmp_path)


@pytest.fixture(scope="module")
def server():
    """The address of `hmltc serve`, with the projects `model` and `second`."""
    options = ServeOptions([f"model={MODEL}", f"second={MODEL}"], max_bytes=50_000, max_pdf_bytes=100_000)
    with served(serving_application(load_projects(options), options)) as url:
        yield url
