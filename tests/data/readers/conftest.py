import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text, as UTF-8, or bytes under a name in the test's folder."""

    def write(content, name="export.dat"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
