"""Time and peak memory of `hmltc taxonomy` on generated dumps, in the forms that publishers give them.

Each concept has a name, two synonyms, a broader and a related concept, a mapping and a date. One in four has a note.
"""

import argparse
import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure import measured, print_table


class Concept(NamedTuple):
    number: int
    name: str
    synonyms: list[str]
    broader: int | None
    related: int
    note: str


def concepts(count: int) -> Iterator[Concept]:
    rng = random.Random(0)
    words = [
        "".join(rng.choices("abcdefghijklmnopqrstuvwxyzäöü", k=rng.randint(4, 12))) for _ in range(50_000)
    ]

    def phrase(length: int) -> str:
        return " ".join(rng.choices(words, k=length)).capitalize()

    for number in range(count):
        broader = number // 8 if number >= 8 else None
        note = phrase(20) if number % 4 == 0 else ""
        yield Concept(number, phrase(3), [phrase(2), phrase(3)], broader, rng.randrange(count), note)


def gnd_turtle(count: int) -> Iterator[str]:
    yield "@prefix gndo: <https://d-nb.info/standards/elementset/gnd#> .\n"
    yield "@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix dct: <http://purl.org/dc/terms/> .\n"
    for concept in concepts(count):
        statements = [
            "a gndo:SubjectHeadingSensoStricto",
            f'gndo:gndIdentifier "{concept.number}-1"',
            f'gndo:oldAuthorityNumber "(DE-588c){concept.number}-1"',
            f'gndo:preferredNameForTheSubjectHeading "{concept.name}"',
            *(f'gndo:variantNameForTheSubjectHeading "{synonym}"' for synonym in concept.synonyms),
            f"gndo:relatedTerm <https://d-nb.info/gnd/{concept.related}-1>",
            f"skos:closeMatch <http://example.org/other/{concept.number}>",
            'dct:modified "2025-01-01"',
        ]
        if concept.broader is not None:
            statements.append(f"gndo:broaderTermGeneral <https://d-nb.info/gnd/{concept.broader}-1>")
        if concept.note:
            statements.append(f'gndo:definition "{concept.note}"@de')
        yield f"<https://d-nb.info/gnd/{concept.number}-1> " + " ;\n\t".join(statements) + " .\n"


def skos_xml(count: int) -> Iterator[str]:
    yield '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dct="http://purl.org/dc/terms/"'
    yield ' xmlns="http://www.w3.org/2004/02/skos/core#">\n'
    for concept in concepts(count):
        yield f'<Concept rdf:about="http://example.org/own/{concept.number}">'
        yield f'<inScheme rdf:resource="http://example.org/own/"/><prefLabel xml:lang="en">{concept.name}</prefLabel>'
        yield from (f'<altLabel xml:lang="en">{synonym}</altLabel>' for synonym in concept.synonyms)
        yield f'<related rdf:resource="http://example.org/own/{concept.related}"/>'
        yield f'<closeMatch rdf:resource="http://example.org/other/{concept.number}"/>'
        if concept.broader is not None:
            yield f'<broader rdf:resource="http://example.org/own/{concept.broader}"/>'
        if concept.note:
            yield f'<scopeNote xml:lang="en">{concept.note}</scopeNote>'
        yield "<dct:modified>2025-01-01</dct:modified></Concept>\n"
    yield "</rdf:RDF>\n"


def lcsh_json_ld(count: int) -> Iterator[str]:
    """MADS/RDF, one graph to a line. Each synonym is a blank node."""
    scheme = "http://id.loc.gov/authorities/subjects"
    for concept in concepts(count):
        variants = [
            {"@id": f"_:b{number}", "@type": "madsrdf:Variant", "madsrdf:variantLabel": synonym}
            for number, synonym in enumerate(concept.synonyms)
        ]
        node = {
            "@id": f"{scheme}/sh{concept.number}",
            "@type": ["madsrdf:Authority", "madsrdf:Topic"],
            "madsrdf:authoritativeLabel": {"@language": "en", "@value": concept.name},
            "bflc:marcKey": f"150  $a{concept.name}",
            "madsrdf:isMemberOfMADSScheme": {"@id": scheme},
            "madsrdf:hasVariant": [{"@id": variant["@id"]} for variant in variants],
            "madsrdf:hasReciprocalAuthority": {"@id": f"{scheme}/sh{concept.related}"},
            "madsrdf:hasCloseExternalAuthority": {"@id": f"http://example.org/other/{concept.number}"},
            "dcterms:modified": "2025-01-01",
        }
        if concept.broader is not None:
            node["madsrdf:hasBroaderAuthority"] = {"@id": f"{scheme}/sh{concept.broader}"}
        if concept.note:
            node["madsrdf:note"] = concept.note
        yield json.dumps({"@context": f"{scheme}/context.json", "@graph": [node, *variants]}) + "\n"


FORMS = {"gnd-turtle": gnd_turtle, "skos-xml": skos_xml, "lcsh-json-ld": lcsh_json_ld}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concepts", type=int, default=1_000_000)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    arguments = parser.parse_args()
    rows = []
    for form in arguments.forms:
        with tempfile.TemporaryDirectory() as folder:
            dump = Path(folder, "dump.gz")
            with gzip.open(dump, "wt", compresslevel=1, encoding="utf-8") as file:
                characters = sum(map(file.write, FORMS[form](arguments.concepts)))
            run = measured([sys.executable, "-m", "hmltc", "taxonomy", dump])
        if f"{arguments.concepts:,} topics" not in run.output:
            sys.exit(f"Not every concept became a topic:\n{run.output}")
        rows.append(
            {
                "Form": form,
                "Concepts": f"{arguments.concepts:,}",
                "MB unpacked": round(characters / 1e6),
                "CPU s": round(run.cpu_seconds),
                "Peak GB": f"{run.peak_gb_by_role['Driver']:.2f}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
