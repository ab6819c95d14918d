import pytest

from hmltc.data.taxonomy import Taxonomy


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Reads text or bytes as a taxonomy, from a file whose name says nothing."""
    file = tmp_path_factory.mktemp("taxonomy") / "topics.dat"

    def read(content, language=None, concept_scheme=None):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return Taxonomy.load(file, language, concept_scheme)

    return read
