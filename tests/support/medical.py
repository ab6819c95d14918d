"""A collection of MEDLINE's shape: 30,000 descriptors with several parents, and 14 headings a paper.

Its model scores a topic whose name occurs n times at n / (n + 1), and gives it from 0.6. The scope notes are
model-written.
"""

import json
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import hmltc
from hmltc.core.folders import staging
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.stored_taxonomy import open_taxonomy
from hmltc.models.catalogue import SCORERS
from hmltc.models.classifier.learned import write_learned
from support.nights import without_spark
from support.scorers import NameCounter, promising

HUMANS = "D006801"
DEMENTIA = "D003704"
ALZHEIMER = "D000544"
LEWY_BODY = "D020961"
ULCER = "D014456"
SCOPE_NOTE = "A lasting loss of memory and judgement, severe enough to hinder daily life."
_NAMED = [
    (HUMANS, "Humans", ["B01"]),
    ("D001927", "Brain Diseases", ["C10"]),
    ("D019965", "Neurocognitive Disorders", ["F03"]),
    (DEMENTIA, "Dementia", ["C10.380", "F03.400"], SCOPE_NOTE, ["Amentia", "Senile Dementia"]),
    (ALZHEIMER, "Alzheimer Disease", ["C10.380.100", "F03.400.100"]),
    (LEWY_BODY, "Lewy Body Disease", ["C10.380.422", "F03.400.512"]),
    (ULCER, "Ulcer", ["C23"]),
    ("D010437", "Peptic Ulcer", ["C06"]),
]
_COMPOUNDS = 30_000
_KNOWN_TO_THE_MODEL = 40
_FILLER = (
    "The patients were followed for two years, and their records were compared with those of the controls. "
)


@dataclass
class StoredNameCounter(NameCounter):
    kind = "stored-name-counter"

    @classmethod
    def load(cls, folder):
        return cls(open_taxonomy(folder.parent))


def known_scorer():
    return patch.dict(SCORERS, {StoredNameCounter.kind: f"{__name__}:StoredNameCounter"})


def compound(number):
    return f"Compound {number:05}"


def _descriptor(id_, name, tree_numbers, scope_note="", synonyms=()):
    """As in the XML that the U.S. National Library of Medicine publishes."""
    numbers = "".join(f"<TreeNumber>{number}</TreeNumber>" for number in tree_numbers)
    terms = "".join(f"<Term><String>{term}</String></Term>" for term in (name, *synonyms))
    return (
        f'<DescriptorRecord DescriptorClass="1"><DescriptorUI>{id_}</DescriptorUI>'
        f"<DescriptorName><String>{name}</String></DescriptorName><TreeNumberList>{numbers}</TreeNumberList>"
        f'<ConceptList><Concept PreferredConceptYN="Y"><ScopeNote>{scope_note}\n    </ScopeNote>'
        f"<TermList>{terms}</TermList></Concept></ConceptList></DescriptorRecord>\n"
    )


def _write_vocabulary(file, compounds):
    records = [_descriptor(*named) for named in _NAMED]
    for number in range(compounds):
        tree_numbers = (
            [f"D{number}"] if number < 100 else [f"D{(number + step) % 100}.{number}" for step in (0, 1)]
        )
        records.append(_descriptor(f"D9{number:05}", compound(number), tree_numbers))
    file.write_text(f'<DescriptorRecordSet LanguageCode="eng">\n{"".join(records)}</DescriptorRecordSet>')
    return file


def _paper(id_, title, mentions, **fields):
    named = " ".join(f"{name}. " * count for name, count in mentions.items())
    return {"id": id_, "title": title, "abstract": f"{_FILLER * 6}{named}"} | fields


def _papers():
    """Each `trial-N` has Humans and 13 compounds, and 4 runners-up. The first five have one under Dementia too."""
    for number in range(20):
        mentions = {"Humans": 19}
        mentions |= {compound(number + step): 3 if step < 13 else 1 for step in range(17)}
        if number < 5:
            mentions["Alzheimer Disease" if number % 2 else "Dementia"] = [4, 2, 6, 3, 5][number]
        yield _paper(
            f"trial-{number}", f"Trial {number} of a new treatment", mentions, doi=f"10.1000/T.{number}"
        )
    record = {"authors": ["Palmer, R. B.", "Ødegård, Å."], "venue": "Journal of Trials", "year": 2019}
    record |= {"labels": [HUMANS, "Ulcer", "Local heading"], "classes": ["ddc:616.83"]}
    record["body"] = f"{_FILLER * 40}Half of them took {compound(0)} at night. {_FILLER * 40}"
    mentions = {compound(number): 2 if number < 24 else 1 for number in range(30)}
    yield _paper("crowded", "Sleep in nursing homes: a survey", {"Humans": 19} | mentions, **record)


def write_collection(folder):
    """Writes `model`, `papers.jsonl`, and their `index` under the whole vocabulary."""
    known = Taxonomy.load(_write_vocabulary(folder / "known.xml", _KNOWN_TO_THE_MODEL))
    with staging(Location.of(folder / "model"), "model") as model:
        files = promising(StoredNameCounter(known), known).save(model.files)
        no_papers = SimpleNamespace(batches=lambda size: [])
        write_learned(model.files, SimpleNamespace(train=no_papers, dev=no_papers, built_on=[]))
        model.publish(
            {**files, "recipe": "names", "settings": {}, "inputs": {}, "dev": {}, "calibrated": True}
        )
    (folder / "papers.jsonl").write_text("".join(json.dumps(paper) + "\n" for paper in _papers()))
    vocabulary = _write_vocabulary(folder / "descriptors.xml", _COMPOUNDS)
    with without_spark():
        hmltc.classify(folder / "model", folder / "papers.jsonl", out=folder / "index", taxonomy=vocabulary)
