import pytest
from support.reviews import copy_to_review


@pytest.fixture
def reviewable(model, tmp_path):
    return copy_to_review(model, tmp_path / "review")
