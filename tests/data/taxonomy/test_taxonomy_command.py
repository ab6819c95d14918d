import hmltc
from hmltc.core.folders import new_manifest, write_manifest
from hmltc.core.storage import Location
from hmltc.data.taxonomy.formats import read_newer


def test_the_tree_starts_no_engine(cold_cli, sample):
    outcome, imported = cold_cli("taxonomy", sample / "taxonomy.tsv")
    assert "15 topics in 3 levels" in outcome.out
    assert "\nComputer science [cs]\n  " in outcome.out
    assert not imported & {"pyspark", "ray", "mlflow", "torch", "pyoxigraph"}


def test_a_large_tree_is_shown_from_the_top(cli, tmp_path):
    (file := tmp_path / "paths.txt").write_text("".join(f"A{n % 3} > B{n % 30} > C{n}\n" for n in range(900)))
    shown = cli("taxonomy", file).out
    assert "A0\n  B0  +30\n" in shown
    assert "C0" not in shown
    assert "B0\n  C0\n" in cli("taxonomy", file, "--under", "A0 > B0").out
    assert cli("taxonomy", file, "--under", "D").code == 2
    result = cli("taxonomy", file, "--json").json
    assert (result["topics"], result["depth"], result["by_level"]) == (933, 3, [3, 30, 900])
    assert result["format"] == "paths"


def test_a_long_flat_list_is_shown_by_its_start(cli, tmp_path):
    (file := tmp_path / "flat.csv").write_text("id,name\n" + "".join(f"t{n:04},N{n}\n" for n in range(3000)))
    lines = cli("taxonomy", file).out.splitlines()
    assert lines[19:21] == ["N19 [t0019]", "… and 2,980 more"]
    assert "flat list" in lines[21]


def test_merged_names_carry_over_to_the_newer_version(cli, tmp_path):
    (old := tmp_path / "old.csv").write_text("code,name\nA,Face\nB,Senses\nA.2,Eye\nB.1,Eye\n")
    (new := tmp_path / "new.csv").write_text("code,name\nA,Face\nB,Senses\nA.1,Eye\nB.1,Eye\n")
    result = cli("taxonomy", old, "--merge-names", "--diff", new, "--json").json
    assert [result[key] for key in ("topics", "merged", "retired", "several_parents")] == [3, 1, 0, 1]
    assert [result[key] for key in ("added", "removed", "renamed", "moved")] == [[]] * 4


def test_diff(cli, tmp_path):
    (old := tmp_path / "old.csv").write_text("id,parent,name\na,,A\nb,,B\nc,a,C\nd,a,D\n")
    (new := tmp_path / "new.csv").write_text(
        "id,parent,name,replaced_by\nb,,Bee\na,,A\nc,b,C\nd,a,D,e\ne,a,E\n"
    )
    assert cli("taxonomy", old, "--diff", new).out.splitlines()[:8] == [
        *("Added: 1", "  E [e], under a"),
        *("Removed: 1", "  D [d], replaced by e"),
        *("Renamed: 1", "  Bee [b], was 'B'"),
        *("Moved: 1", "  C [c], from a to b"),
    ]


def test_the_taxonomy_of_an_index(sample, tmp_path):
    taxonomy, index = hmltc.Taxonomy.load(sample / "taxonomy.tsv"), Location.of(tmp_path)
    write_manifest(index, new_manifest("index", folder="versions/000002"))
    (index / "versions/000002/taxonomy.json").write_json(taxonomy.to_json())
    assert hmltc.describe_taxonomy(tmp_path)["fingerprint"] == taxonomy.fingerprint == "82cda393bba092ff"


def test_a_newer_version_that_spells_its_ids_differently_keeps_the_earlier_ones(tmp_path):
    ids = {
        "gnd:1-1": "Vögel",
        "(DE-588)2-2": "Eule",
        "gnd:7-7": "Kauz",
        "3-3": "Ulm",
        "4-4": "Bad",
        "gnd:5-5": "Uhu",
    }
    earlier = hmltc.Taxonomy(hmltc.Topic(*pair) for pair in ids.items())
    (file := tmp_path / "gnd.ttl").write_text(
        """@prefix : <https://d-nb.info/gnd/> .
        @prefix g: <https://d-nb.info/standards/elementset/gnd#> . @prefix d: <http://purl.org/dc/terms/> .
        :1-1 g:preferredNameForTheSubjectHeading "Aves" .
        :2-2 g:preferredNameForTheSubjectHeading "Eule" ; g:broaderTermGeneral :1-1 ;
            g:oldAuthorityNumber "(DE-588)7-7" .
        :3-3 g:preferredNameForThePlaceOrGeographicName "Ulm" .
        :4-4 g:preferredNameForTheSubjectHeading "Another subject with this number" .
        :5-5 d:isReplacedBy :2-2 .""",
        encoding="utf-8",
    )
    newer = read_newer(file, earlier, None, None)
    assert newer.ids == ("3-3", "gnd:1-1", "https://d-nb.info/gnd/4-4", "(DE-588)2-2")
    assert (newer["3-3"].kind, newer["3-3"].other_ids) == ("place", ("https://d-nb.info/gnd/3-3",))
    assert newer["(DE-588)2-2"].parents == ("gnd:1-1",)
    assert newer.replaced == {"gnd:5-5": ("(DE-588)2-2",), "gnd:7-7": ("(DE-588)2-2",)}
