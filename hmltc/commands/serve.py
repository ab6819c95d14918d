"""`hmltc serve`."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from starlette.types import ASGIApp

from hmltc.commands.load import load
from hmltc.commands.options.base import OnePath, as_inputs, as_paths
from hmltc.commands.options.command import command
from hmltc.commands.options.servers import ServeOptions
from hmltc.core.errors import InputError, UsageError
from hmltc.core.storage import Location
from hmltc.data.taxonomy import Taxonomy
from hmltc.data.taxonomy.columns import owners
from hmltc.web.guard import AccessRules
from hmltc.web.server import application, listening_socket, serve_until_interrupted, url_of
from hmltc.web.serving.annif_api import AnnifApi
from hmltc.web.serving.projects import Project, Projects
from hmltc.web.serving.try_page import try_routes
from hmltc.web.views import MarcCoding

log = logging.getLogger(__name__)

_WITH_ID = re.compile(r"([\w.-]+)=(.+)")
_REGISTERED = re.compile(r"models:/([^@/]+)")


class ServeResult(TypedDict):
    """What `hmltc.serve` returns once it is interrupted."""

    url: str
    projects: list[str]  # their ids


@command(ServeOptions)
def serve(options: ServeOptions) -> ServeResult:
    """Serve models through Annif's REST API under `/v1`, with a page for trying a text, until interrupted.

    Args:
        The fields of `ServeOptions`.

    Returns:
        The `url` and the `projects` that were served.

    Raises:
        UsageError: An argument is wrong, two models have one id, or the port is taken.
        InputError: A model or the taxonomy cannot be used.

    Example:
        >>> hmltc.serve(["model", "gnd=models:/subjects@champion"], on_ready=print)
        http://127.0.0.1:5000/
    """
    with listening_socket(options.host, options.port) as listener:
        projects = load_projects(options)
        url = url_of(listener)
        announce = partial(options.on_ready or log.warning, url)
        serve_until_interrupted(serving_application(projects, options), listener, announce)
    return ServeResult(url=url, projects=[project.id for project in projects])


def serving_application(projects: Sequence[Project], options: ServeOptions) -> ASGIApp:
    origins = tuple(origin.rstrip("/").lower() for origin in as_inputs(options.allow_origin))
    hosts = tuple(as_inputs(options.allow_host))
    rules = AccessRules(options.host, options.max_bytes, hosts, origins, max_pdf_bytes=options.max_pdf_bytes)
    served = Projects(projects)
    coding = MarcCoding(options.scheme, options.uri_prefix)
    return application("try.html", [*AnnifApi(served).routes, *try_routes(served, coding)], rules)


def load_projects(options: ServeOptions) -> list[Project]:
    models = _by_project_id(as_paths(options.models))
    languages = as_inputs(options.language)
    translations = {}
    if options.taxonomy:
        translations = {code: Taxonomy.load(options.taxonomy, code) for code in languages or ["en"]}
    projects = []
    for id_, model in models.items():
        classifier = load(model)
        own = classifier.taxonomy
        labels = _translated_names(own, translations, id_)
        if not labels:
            labels = {languages[0] if languages else own.language or "en": own.name_array}
        projects.append(Project(id_, classifier, labels))
        log.info("Project %s: %s, %s topics.", id_, classifier.manifest["recipe"], f"{len(own):,}")
    return projects


def _by_project_id(models: Sequence[OnePath]) -> dict[str, OnePath]:
    if not models:
        raise UsageError("Name at least one model.")
    found: dict[str, OnePath] = {}
    for given in models:
        id_, model = _id_and_model(given)
        if id_ in found:
            raise UsageError(f"Two models would be the project {id_!r}. Give one an id, as in other={model}")
        found[id_] = model
    return found


def _id_and_model(given: OnePath) -> tuple[str, OnePath]:
    if isinstance(given, str):
        if (named := _WITH_ID.fullmatch(given)) and not Path(given).exists():
            return named[1], named[2]
        if registered := _REGISTERED.match(given):
            return registered[1], given
        if given.startswith("runs:/"):
            return given.rstrip("/").rpartition("/")[2], given
    # Clients put the id in an address as it is.
    return re.sub(r"[^\w.-]+", "-", Location.of(given).name), given


def _translated_names(
    own: Taxonomy, translations: Mapping[str, Taxonomy], project: str
) -> dict[str, pa.Array]:
    """A topic that the file lacks keeps the model's name for it."""
    names = {}
    for code, taxonomy in translations.items():
        columns = _columns_of(own.id_array, taxonomy)
        if columns.null_count == len(own):
            raise InputError(
                f"--taxonomy has none of the topics of {project}. Is it a version of the same one?"
            )
        names[code] = pc.coalesce(taxonomy.name_array.take(columns), own.name_array)
    return names


def _columns_of(ids: pa.StringArray, taxonomy: Taxonomy) -> pa.Array:
    """Null where there is none. A model may know by its notation a topic that the file knows by its URI."""
    known = pa.concat_arrays([taxonomy.id_array, taxonomy.other_ids_array.flatten()])
    columns = np.concatenate([np.arange(len(taxonomy)), owners(taxonomy.other_ids_array)])
    return pa.array(columns).take(pc.index_in(ids, known))
