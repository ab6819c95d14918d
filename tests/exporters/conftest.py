import pytest
from support.exports import FIRST
from support.indexes import publish_night
from support.nights import without_spark
from support.release import RELEASES


@pytest.fixture
def index(tmp_path):
    publish_night(tmp_path / "index", FIRST)
    return tmp_path / "index"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def stored_model():
    """A model of the sample. Nights with it run in this process."""
    with without_spark():
        yield RELEASES / "0.2.0/models/fast"
