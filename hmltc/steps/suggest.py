"""`hmltc suggest`."""

from typing import Any

from hmltc.classifier.inputs import as_papers
from hmltc.steps.load import load
from hmltc.storage import PathLike


def suggest(model: PathLike, text: str) -> dict[str, Any]:
    """The index row of one text, with the names of its ranking. A first line of several is the title."""
    classifier = load(model)
    title, _, abstract = text.strip().partition("\n")
    paper = {"title": title, "abstract": abstract} if abstract else {"abstract": title}
    row = classifier.predict(paper).to_pylist()[0]
    taxonomy = classifier.taxonomy
    for topic in row["topics"]:
        topic["parents"] = list(taxonomy[topic["id"]].parents)
    names = [taxonomy[id_].name for id_ in row["ranking"]]
    scorer: Any = classifier.scorer
    if getattr(scorer, "finds_keywords", False):
        row["keywords"] = scorer.keywords(as_papers(paper))[0]
    return row | {"ranking_names": names, "calibrated": classifier.manifest["calibrated"]}
