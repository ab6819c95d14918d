"""The requests that the page for trying a text makes. It lists what `/v1` answers, with the evidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from hmltc.data.files.formulas import guard_formula
from hmltc.data.paper_fields import METADATA_FIELDS
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.text.clean import MAX_CHARACTERS
from hmltc.exporters.marc.subjects import SubjectCoder
from hmltc.models.classifier import Classifier
from hmltc.web.evidence import explanations
from hmltc.web.messages import get_route, post_route, read_json
from hmltc.web.serving.documents import Document, read_pdf
from hmltc.web.serving.projects import Project, Projects
from hmltc.web.views import Heading, MarcCoding, PaperText, TopicCard, TopicViews, paper_text

_LEAST_SCORE = 0.005  # A lower one would show as 0.00.


class TriedText(PaperText):
    headings: list[Heading]
    ticks: list[str]  # those of them that the model gives, if it can judge the text
    given: int  # how many it gives, whatever the limit and the threshold
    unfamiliar: bool
    calibrated: bool
    remarks: list[str]


class _InProject(BaseModel):
    project: str
    language: str = ""


class _TrialRequest(_InProject, Document):
    limit: int = Field(25, ge=1, le=100)
    threshold: float = Field(0, ge=0, le=1, allow_inf_nan=False)


class _CardRequest(_InProject):
    id: str


class _LinesRequest(_InProject):
    topics: list[str] = Field(min_length=1)
    format: Literal["names", "marc"]


def try_routes(projects: Projects, coding: MarcCoding) -> list[Route]:
    async def try_text(request: Request) -> JSONResponse:
        asked = await read_json(request, _TrialRequest)
        project = projects.named(asked.project)
        return JSONResponse(await project.run(lambda: _trial(project, asked)))

    async def pdf(request: Request) -> JSONResponse:
        return JSONResponse((await read_pdf(request)).model_dump())

    def card(asked: _CardRequest) -> TopicCard:
        return projects.named(asked.project).topics(asked.language).card(asked.id)

    def lines(asked: _LinesRequest) -> dict[str, list[str]]:
        topics = projects.named(asked.project).topics(asked.language)
        topics.check(asked.topics)
        ids = list(dict.fromkeys(asked.topics))
        if asked.format == "marc":
            return {"lines": _marc_lines(ids, topics, coding)}
        cells = [(" ".join(topics.name(id_).split()), id_) for id_ in ids]
        return {"lines": ["\t".join(map(guard_formula, row)) for row in cells]}

    return [
        Route("/api/try", try_text, methods=["POST"]),
        Route("/api/pdf", pdf, methods=["POST"]),
        get_route("/api/topic", _CardRequest, card),
        post_route("/api/lines", _LinesRequest, lines),
    ]


def _trial(project: Project, asked: _TrialRequest) -> TriedText:
    classifier = project.classifier
    topics = project.topics(asked.language)
    paper = Papers.from_dicts([asked.as_paper()])
    (row,) = classifier.predict(paper).to_pylist()
    (ranking,) = project.rankings(paper, asked.limit)
    # A ranking passes over the relatives of its topics, and one of those may be given.
    scores = dict(zip(row["direct"], row["direct_scores"], strict=True))
    scores |= {classifier.taxonomy.ids[column]: score for column, score in ranking}
    best = sorted(scores, key=lambda id_: -scores[id_])[: asked.limit]
    ids = [id_ for id_ in best if scores[id_] >= max(asked.threshold, _LEAST_SCORE)]
    is_unfamiliar = row["familiar"] is False
    given = [] if is_unfamiliar else row["direct"]
    explained = explanations(classifier, paper, ids)
    headings = [
        Heading(
            **topics.label(id_),
            **explained[id_],
            group="given" if id_ in given else "runner-up",
            score=scores[id_],
            in_record=False,
        )
        for id_ in ids
    ]
    return TriedText(
        **paper_text(paper),
        headings=headings,
        ticks=[id_ for id_ in ids if id_ in given],
        given=len(given),
        unfamiliar=is_unfamiliar,
        calibrated=classifier.manifest["calibrated"] and not is_unfamiliar,
        remarks=list(_passed_over(classifier, paper, asked)),
    )


def _passed_over(classifier: Classifier, paper: Papers, asked: Document) -> Iterator[str]:
    if "body" not in classifier.fields and paper.has("body")[0]:
        if not paper.has("abstract")[0]:
            read = len(paper.with_lead_as_abstract().abstracts[0].as_py())
            yield f"This model reads no full texts, so the text was cut to its first {read:,} characters."
        elif asked.metadata.get("body"):
            yield "This model reads no full texts. Only the title, the abstract and the keywords count."
        else:
            yield f"The text was cut: this model reads only its first {MAX_CHARACTERS:,} characters."
    if unused := [name for name in METADATA_FIELDS if paper.has(name)[0] and name not in classifier.fields]:
        yield f"This model was trained without these, so they do not count: {', '.join(unused)}."


def _marc_lines(ids: list[str], topics: TopicViews, coding: MarcCoding) -> list[str]:
    """A heading's subfields are in the model's language, so a translated name is coded afresh."""
    chosen = []
    for id_ in ids:
        topic = replace(topics.taxonomy[id_], parents=())
        name = topics.name(id_)
        chosen.append(topic if name == topic.name else replace(topic, name=name, heading=""))
    coder = SubjectCoder(Taxonomy(chosen), *coding)
    return [str(coder.subject(id_).field) for id_ in ids]
