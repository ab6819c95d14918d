"""`hmltc review`."""

import logging
import os
import secrets
from contextlib import suppress
from functools import partial
from typing import TypedDict

from hmltc.commands.load import load
from hmltc.commands.options.base import as_inputs, as_paths, refuse
from hmltc.commands.options.command import command
from hmltc.commands.options.servers import ReviewOptions, token_faults
from hmltc.core.errors import HmltcError
from hmltc.core.storage import Location
from hmltc.data.readers.formats import find_sources
from hmltc.index.index_settings import reading_of
from hmltc.index.index_versions import Version
from hmltc.models.classifier import Classifier
from hmltc.web.guard import AccessRules, is_loopback
from hmltc.web.reviews.api import MAX_BYTES, review_routes
from hmltc.web.reviews.journal import Journal
from hmltc.web.reviews.session import ReviewSession
from hmltc.web.reviews.workspace import Workspace
from hmltc.web.server import application, listening_socket, serve_until_interrupted, url_of
from hmltc.web.views import MarcCoding

log = logging.getLogger(__name__)


class ReviewResult(TypedDict):
    """What `hmltc.review` returns once it is interrupted."""

    index: str
    url: str
    decisions: int  # made in this run, and not undone


@command(ReviewOptions)
def review(options: ReviewOptions) -> ReviewResult:
    """Serve a page on which to accept, reject and add topics, until interrupted.

    Args:
        The fields of `ReviewOptions`.

    Returns:
        The number of `decisions` that were made. They are kept in the index's folder.

    Raises:
        UsageError: An argument is wrong, or the port is taken.
        InputError: The index or an input cannot be used, or the inputs have none of the index's papers.

    Example:
        >>> hmltc.review("index", "collection/", on_ready=print)
        http://127.0.0.1:5050/
    """
    rules = AccessRules(options.host, MAX_BYTES, tuple(as_inputs(options.allow_host)), token=_token(options))
    with listening_socket(options.host, options.port) as listener:
        session = open_session(options)
        for note in session.status()["notes"]:
            log.warning("%s", note)
        url = url_of(listener)
        announce = partial(
            options.on_ready or log.warning, f"{url}?token={rules.token}" if rules.token else url
        )
        serve_until_interrupted(application("review.html", review_routes(session), rules), listener, announce)
    return ReviewResult(index=str(Location.of(options.index)), url=url, decisions=session.decisions_made)


def open_session(options: ReviewOptions) -> ReviewSession:
    """All of `review` but its server."""
    given_model = load(options.model) if options.model else None
    open_version = partial(_open_version, options, given_model)
    return ReviewSession(Location.of(options.index), open_version, options.reviewer or "")


def _open_version(
    options: ReviewOptions, given_model: Classifier | None, version: Version, journal: Journal
) -> Workspace:
    version.check()
    sources = find_sources(as_paths(options.inputs), reading_of(version, options.reading))
    coding = MarcCoding(options.scheme, options.uri_prefix, options.agency)
    return Workspace(version, sources, journal, _model_of(version, given_model), coding)


def _model_of(version: Version, given: Classifier | None) -> Classifier | None:
    """Another model's evidence would not explain the index's scores."""
    wanted = version.manifest["model"]
    if given is not None:
        if given.fingerprint == wanted:
            return given
        log.warning(
            "--model is %s, but version %d was scored by %s.", given.fingerprint, version.number, wanted
        )
    if source := version.manifest.get("model_source"):
        with suppress(HmltcError, OSError):
            found = load(source)
            if found.fingerprint == wanted:
                return found
    return None


def _token(options: ReviewOptions) -> str | None:
    token = options.token or os.environ.get("HMLTC_REVIEW_TOKEN")
    if token:
        refuse(list(token_faults(token)))
        return token
    return None if is_loopback(options.host) and not options.allow_host else secrets.token_urlsafe(24)
