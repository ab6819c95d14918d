"""The commands of `docs/catalogue.md`, from start to finish, against a catalogue on loopback."""

import gzip
import random
import re
import shlex
from pathlib import Path

from support.marc_records import as_lines, as_xml, read_records, record
from support.oai_server import serving_oai

import hmltc

GUIDE = Path(__file__).parents[2] / "docs/catalogue.md"
VOCABULARY = "authorities-gnd-sachbegriff_lds.ttl.gz"
INDEXED = 900
NOT_INDEXED = 60


def write_vocabulary(file, taxonomy, numbers):
    """The sample's topics, as the German National Library publishes its own."""
    lines = ["@prefix gndo: <https://d-nb.info/standards/elementset/gnd#> ."]
    for topic in taxonomy:
        broader = [
            f"gndo:broaderTermGeneral <https://d-nb.info/gnd/{numbers[id_]}> ;" for id_ in topic.parents
        ]
        lines += [
            f"<https://d-nb.info/gnd/{numbers[topic.id]}> a gndo:SubjectHeadingSensoStricto ;",
            *broader,
            f'gndo:gndIdentifier "{numbers[topic.id]}" ; gndo:preferredNameForTheSubjectHeading "{topic.name}" .',
        ]
    file.write_bytes(gzip.compress("\n".join(lines).encode()))


def made_up_books(papers, taxonomy, numbers):
    """By number, each book's record and its true subject. A promise of precision needs more than the sample has."""
    chance = random.Random(0)
    papers = [paper for paper in papers if len(paper["labels"]) == 1]
    books = {}
    for number in range(INDEXED + NOT_INDEXED):
        paper = chance.choice(papers)
        (topic,) = paper["labels"]
        other = chance.choice([other for other in papers if other["labels"] == [topic]])
        lines = [
            f"001 {number}",
            "003 DE-0",
            f"245 10 $a {paper['title']} : $b volume {number}.",
            "520    $a " + f"{paper['abstract']} {other['abstract']}".replace("$", ""),
        ]
        if number < INDEXED:
            lines.append(f"650  7 $a {taxonomy[topic].name} $0 (DE-588){numbers[topic]} $2 gnd")
        books[str(number)] = record(*lines, "952    $o Shelf 1"), taxonomy[topic].name
    return books


def test_the_second_night_changes_nothing(spark, cli, sample, sample_rows, tmp_path, monkeypatch):
    taxonomy = hmltc.Taxonomy.load(sample / "taxonomy.tsv")
    numbers = {id_: f"90000{position:02d}-1" for position, id_ in enumerate(taxonomy.ids)}
    books = made_up_books(sample_rows, taxonomy, numbers)
    monkeypatch.chdir(tmp_path)
    write_vocabulary(tmp_path / VOCABULARY, taxonomy, numbers)
    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    loads = []
    with serving_oai() as catalogue:
        for number, (book, _) in books.items():
            catalogue.put(f"oai:library:{number}", as_xml(book))
        for line in re.split(r"\n| && ", "".join(blocks).strip()):
            program, *arguments = shlex.split(line.replace("$OAI", catalogue.url))
            if program == "import-records":
                loads.append(read_records(Path(*arguments).read_bytes()))
                for merged in loads[-1]:
                    catalogue.put(f"oai:library:{merged['001'].data}", as_xml(merged))
            elif program == "rm":
                Path(*arguments).unlink()
            else:
                outcome = cli(*arguments)
                assert (program, outcome.code) == ("hmltc", 0), outcome.err

    first_night, second_night = loads
    assert len(first_night) > 0.8 * NOT_INDEXED and second_night == []
    right = 0
    for merged in first_night:
        book, subject = books[merged["001"].data]
        assert int(merged["001"].data) >= INDEXED
        assert [line for line in as_lines(merged) if "$8" not in line] == as_lines(book)
        right += [field["a"] for field in merged.get_fields("650")] == [subject]
    assert right >= 0.8 * len(first_night)
    # The records did come back with their subjects, and a merge of all of them finds nothing to change.
    full = hmltc.export(
        "index", to="marcxml", into="harvest", out="all.xml", accepted_only=True, skip_indexed=True
    )
    assert (full["records"]["written"], full["records"]["changed"]) == (len(books), 0)
