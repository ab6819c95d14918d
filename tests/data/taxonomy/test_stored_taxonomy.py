import pickle
from pathlib import Path

import pytest

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy, save_taxonomy

TAXONOMY = Taxonomy(
    [
        Topic("z", "Zoölogy", kind="topic", heading="$aZoölogy"),
        Topic("b", "Birds", ("z",), "With feathers", ("Aves",), ("598",)),
    ],
    {"old": ["b"]},
)


@pytest.fixture
def folder(tmp_path):
    save_taxonomy(Location.of(tmp_path), TAXONOMY)
    return Location.of(tmp_path)


def test_what_is_saved_opens_and_pickles(folder):
    opened = open_taxonomy(folder)
    for copy in (opened, pickle.loads(pickle.dumps(opened)), Taxonomy.load(folder / "taxonomy.parquet")):
        assert copy.to_json() == TAXONOMY.to_json()
        assert copy.fingerprint == TAXONOMY.fingerprint
        assert copy.lineage.toarray().tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_folder_of_an_earlier_release_keeps_its_fingerprint(release):
    corpus = Location.of(Path(__file__).parents[2] / "releases" / release / "corpus")
    opened = open_taxonomy(corpus)
    stored = (corpus / "manifest.json").read_json()["inputs"]["taxonomy"]
    assert opened.fingerprint == Taxonomy(opened.topics, opened.replaced).fingerprint == stored


def test_a_file_that_was_cut_short(folder):
    file = folder / "taxonomy.parquet"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        open_taxonomy(folder)
