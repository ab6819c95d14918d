"""Annif's REST API under `/v1`, as the OpenAPI file of Annif 1.4 defines it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from hmltc import __version__
from hmltc.data.taxonomy.names import is_uri
from hmltc.web.messages import PDF, media_type, read_form, read_json
from hmltc.web.serving.documents import Document, read_pdf
from hmltc.web.serving.projects import Project, Projects
from hmltc.web.views import TopicViews

_MOST_DOCUMENTS = 32
_METADATA_PREFIX = "metadata_"


class _SuggestParameters(BaseModel):
    limit: int = Field(10, ge=0)
    threshold: float = Field(0, ge=0, le=1, allow_inf_nan=False)
    language: str = ""


class _DocumentBatch(BaseModel):
    documents: list[Document] = Field(max_length=_MOST_DOCUMENTS)


class SuggestionResult(TypedDict):
    uri: str
    label: str
    notation: str | None
    score: float


class AnnifApi:
    def __init__(self, projects: Projects) -> None:
        self._projects = projects
        # Models with the same taxonomy share a vocabulary, which is named after the first of them.
        self._vocabulary_ids: dict[str, str] = {}
        for project in projects:
            self._vocabulary_ids.setdefault(project.classifier.taxonomy.fingerprint, project.id)

    @property
    def routes(self) -> list[Route]:
        return [
            Route("/v1/", self._show_info),
            Route("/v1/vocabs", self._list_vocabularies),
            Route("/v1/projects", self._list_projects),
            Route("/v1/projects/{id}", self._show_project),
            Route("/v1/projects/{id}/suggest", self._suggest, methods=["POST"]),
            Route("/v1/projects/{id}/suggest-batch", self._suggest_batch, methods=["POST"]),
            Route("/v1/projects/{id}/learn", self._learn, methods=["POST"]),
            Route("/v1/detect-language", self._detect_language, methods=["POST"]),
        ]

    async def _show_info(self, request: Request) -> JSONResponse:
        return JSONResponse({"title": "Annif REST API, served by hmltc", "version": __version__})

    async def _list_vocabularies(self, request: Request) -> JSONResponse:
        vocabularies = [self._vocabulary(self._projects.named(id_)) for id_ in self._vocabulary_ids.values()]
        return JSONResponse({"vocabs": vocabularies})

    async def _list_projects(self, request: Request) -> JSONResponse:
        return JSONResponse({"projects": [self._description(project) for project in self._projects]})

    async def _show_project(self, request: Request) -> JSONResponse:
        return JSONResponse(self._description(self._projects.named(request.path_params["id"])))

    async def _suggest(self, request: Request) -> JSONResponse:
        project = self._projects.named(request.path_params["id"])
        parameters: Mapping[str, str]
        if media_type(request) == PDF:
            parameters = request.query_params
            document = await read_pdf(request)
        else:
            parameters = await read_form(request)
            metadata = {
                name.removeprefix(_METADATA_PREFIX): value
                for name, value in parameters.items()
                if name.startswith(_METADATA_PREFIX)
            }
            document = Document.model_validate({**parameters, "metadata": metadata})
        (results,) = await _suggestions(project, [document], parameters)
        return JSONResponse({"results": results})

    async def _suggest_batch(self, request: Request) -> JSONResponse:
        project = self._projects.named(request.path_params["id"])
        documents = (await read_json(request, _DocumentBatch)).documents
        found = await _suggestions(project, documents, request.query_params)
        pairs = zip(documents, found, strict=True)
        return JSONResponse([{"results": results, "document_id": doc.document_id} for doc, results in pairs])

    async def _learn(self, request: Request) -> JSONResponse:
        self._projects.named(request.path_params["id"])
        raise HTTPException(
            403,
            "A served model does not learn. Correct papers with `hmltc review`, or in a file of corrections, "
            "and then run `hmltc prepare --corrections` and `hmltc train`.",
        )

    async def _detect_language(self, request: Request) -> JSONResponse:
        raise HTTPException(
            400,
            "hmltc does not detect a text's language, and suggest does not need to be told it. "
            "For detection, use `annif detect-language` or the Simplemma library.",
        )

    def _vocabulary(self, project: Project) -> dict[str, Any]:
        taxonomy = project.classifier.taxonomy
        return {
            "vocab_id": self._vocabulary_ids[taxonomy.fingerprint],
            "languages": sorted(project.labels),
            "size": len(taxonomy),
            "loaded": True,
        }

    def _description(self, project: Project) -> dict[str, Any]:
        manifest = project.classifier.manifest
        return {
            "project_id": project.id,
            "name": project.id,
            "language": project.language,
            "backend": {"backend_id": f"hmltc-{manifest['recipe']}"},
            "vocab": self._vocabulary(project),
            "vocab_language": project.language,
            "is_trained": True,
            "modification_time": manifest["created"],
        }


async def _suggestions(
    project: Project, documents: Sequence[Document], given: Mapping[str, str]
) -> list[list[SuggestionResult]]:
    parameters = _SuggestParameters.model_validate(dict(given))
    topics = project.topics(parameters.language)
    rankings = await project.suggest([document.as_paper() for document in documents], parameters.limit)
    return [
        [
            _result(topics, column, score)
            for column, score in sorted(ranking, key=lambda pair: -pair[1])
            if score >= parameters.threshold
        ]
        for ranking in rankings
    ]


def _result(topics: TopicViews, column: int, score: float) -> SuggestionResult:
    ids = [topics.taxonomy.id_array[column].as_py(), *topics.taxonomy.other_ids_array[column].as_py()]
    uri = next(filter(is_uri, ids), ids[0])
    notation = next((id_ for id_ in ids if id_ != uri and not is_uri(id_)), None)
    return SuggestionResult(uri=uri, label=topics.names[column].as_py(), notation=notation, score=score)
