"""Annif's REST API under `/v1`, as the OpenAPI file of Annif 1.4 defines it, and the page for trying a text."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from hmltc import __version__
from hmltc.web.messages import read_form, read_json
from hmltc.web.serving.projects import Project, Subject

_MOST_DOCUMENTS = 32
_METADATA_PREFIX = "metadata_"


class _SuggestParameters(BaseModel):
    limit: int = Field(10, ge=0)
    threshold: float = Field(0, ge=0, le=1, allow_inf_nan=False)
    language: str = ""


class _Document(BaseModel):
    text: str
    document_id: str | None = None
    metadata: dict[str, str] = {}

    def as_paper(self) -> dict[str, object]:
        """As for `hmltc suggest`, the first of several lines is the title, unless the metadata has one."""
        title = self.metadata.get("title", "")
        abstract = self.text.strip()
        if not title and "\n" in abstract:
            title, _, abstract = abstract.partition("\n")
        keywords = self.metadata.get("keywords", "").split(";")
        return {"title": title, "abstract": abstract, "keywords": keywords}


class _DocumentBatch(BaseModel):
    documents: list[_Document] = Field(max_length=_MOST_DOCUMENTS)


class _TrialRequest(BaseModel):
    project: str
    title: str = ""
    abstract: str = ""


class AnnifApi:
    def __init__(self, projects: Sequence[Project]) -> None:
        self._projects = {project.id: project for project in projects}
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
            Route("/api/try", self._try_text, methods=["POST"]),
        ]

    async def _show_info(self, request: Request) -> JSONResponse:
        return JSONResponse({"title": "Annif REST API, served by hmltc", "version": __version__})

    async def _list_vocabularies(self, request: Request) -> JSONResponse:
        vocabularies = [self._vocabulary(self._projects[id_]) for id_ in self._vocabulary_ids.values()]
        return JSONResponse({"vocabs": vocabularies})

    async def _list_projects(self, request: Request) -> JSONResponse:
        return JSONResponse({"projects": [self._description(project) for project in self._projects.values()]})

    async def _show_project(self, request: Request) -> JSONResponse:
        return JSONResponse(self._description(self._project(request.path_params["id"])))

    async def _suggest(self, request: Request) -> JSONResponse:
        project = self._project(request.path_params["id"])
        form = await read_form(request)
        metadata = {
            name.removeprefix(_METADATA_PREFIX): value
            for name, value in form.items()
            if name.startswith(_METADATA_PREFIX)
        }
        document = _Document.model_validate({**form, "metadata": metadata})
        (results,) = await _suggestions(project, [document], form)
        return JSONResponse({"results": results})

    async def _suggest_batch(self, request: Request) -> JSONResponse:
        project = self._project(request.path_params["id"])
        documents = (await read_json(request, _DocumentBatch)).documents
        found = await _suggestions(project, documents, request.query_params)
        pairs = zip(documents, found, strict=True)
        return JSONResponse([{"results": results, "document_id": doc.document_id} for doc, results in pairs])

    async def _learn(self, request: Request) -> JSONResponse:
        self._project(request.path_params["id"])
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

    async def _try_text(self, request: Request) -> JSONResponse:
        asked = await read_json(request, _TrialRequest)
        return JSONResponse(await self._project(asked.project).try_text(asked.title, asked.abstract))

    def _project(self, id_: str) -> Project:
        if id_ not in self._projects:
            raise HTTPException(404, f"Project '{id_}' not found. There are: {', '.join(self._projects)}.")
        return self._projects[id_]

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
    project: Project, documents: Sequence[_Document], given: Mapping[str, str]
) -> list[list[Subject]]:
    parameters = _SuggestParameters.model_validate(dict(given))
    language = parameters.language or project.language
    if language not in project.labels:
        raise HTTPException(
            400,
            f'language "{language}" not supported by vocabulary, which has: {", ".join(project.labels)}. '
            "See --language and --taxonomy of `hmltc serve`.",
        )
    papers = [document.as_paper() for document in documents]
    return await project.suggest(papers, parameters.limit, parameters.threshold, language)
