from hmltc.data.papers import Papers
from hmltc.scoring.explanations.reasons import Reason, metadata_reasons
from hmltc.web.evidence import explanations_from, occurrences

FILLER = "Nothing of note was seen in this part of the study. "


def explained(body, words=(), **reason):
    evidence = [{"text": text, "weight": 1.0, "spans": []} for text in words]
    reasons = {"t": Reason(**{"names": [], "neighbours": [], **reason})}
    return explanations_from(Papers.from_dicts([{"body": body}]), {"t": evidence}, reasons)["t"]


def marks(excerpt):
    return [excerpt["text"][span["start"] : span["end"]] for span in excerpt["spans"]]


def test_reasons_name_authors_and_venues():
    counts = [
        ("authors", "Palmer, R. B. <https://orcid.org/0000-0002-1825-0097>", 5, 4),
        ("venue", "Tides", 9, 2),
    ]
    assert explained("", names=["Io"], metadata=metadata_reasons(counts))["reasons"] == [
        "The text names it: Io.",
        "Palmer, R. B.: 4 of this author's 5 papers have it.",
        "Tides: 2 of this venue's 9 papers have it.",
    ]


def test_the_models_own_passages_are_shown_round_their_evidence():
    body = f"Tides first. {FILLER * 60}The tides of Io. {FILLER * 20}"
    (excerpt,) = explained(body, ["tides"], passages=[{"start": 2000, "end": 4000, "score": 0.9}])["passages"]
    assert excerpt["text"].startswith("… ") and excerpt["text"].endswith(" …")
    assert set(excerpt["text"].split()) <= {"…", *body.split()}
    assert marks(excerpt) == ["tides"]


def test_without_them_the_passages_with_the_strongest_evidence_are():
    body = f"A moon. {FILLER * 70}Tides and more tides. {FILLER * 70}"
    passages = explained(body, ["tides", "moon"])["passages"]
    assert list(map(marks, passages)) == [["Tides", "tides"], ["moon"]]
    assert explained(body, ["comet"])["passages"] == []


def test_a_match_is_a_whole_word_in_scripts_that_have_spaces():
    assert list(occurrences("io", "Ratio, Ió, IO")) == [{"start": 11, "end": 13}]
    assert list(occurrences("图论", "关于图论的研究")) == [{"start": 2, "end": 4}]
