"""Sending updates to an OpenSearch server, and learning what became of each."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import urllib3

from hmltc.core.errors import ClusterError, InputError, UsageError

_ATTEMPTS = 8
_FIRST_PAUSE = 0.5  # seconds; it doubles with each attempt
_BUSY = (429, 502, 503, 504)
_MOST_PAPERS = 1000  # in one request
_MOST_BYTES = 5 << 20
_SOURCE_FILTERS = ("excludes", "includes")


class Refusal(NamedTuple):
    """Why one update was not applied."""

    is_missing: bool  # The index has no record with this id.
    reason: str


class OpenSearchIndex:
    """One index or alias on a server. Nothing is sent to any other address, so redirects are not followed."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not parts.path.strip("/") or parts.query or re.search("/_|@", parts.path):
            raise UsageError("--url takes the address of an index, such as http://localhost:9200/papers.")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        user = unquote(parts.username or "") or os.environ.get("OPENSEARCH_USER")
        password = unquote(parts.password or "") or os.environ.get("OPENSEARCH_PASSWORD", "")
        retries = urllib3.Retry(
            total=_ATTEMPTS - 1,
            connect=2,
            backoff_factor=_FIRST_PAUSE,
            status_forcelist=_BUSY,
            allowed_methods=None,  # An update can be repeated.
            raise_on_status=False,
        )
        # urllib3 writes an account as Latin-1, and the server expects UTF-8.
        account = user and f"{user}:{password}".encode().decode("latin-1")
        self._headers = urllib3.make_headers(basic_auth=account)
        self._http = urllib3.PoolManager(retries=retries, timeout=urllib3.Timeout(connect=10, read=300))

    def check(self) -> None:
        """Refuse an index that an update would harm. One that does not exist would be created by the first."""
        indexes = self._request("GET", "_mapping")
        if len(indexes) != 1:
            raise InputError(
                f"{self.url} stands for {len(indexes)} indexes, and an update goes to only one. Name that one."
            )
        (about,) = indexes.values()
        if not isinstance(about, dict) or "mappings" not in about:
            raise InputError(f"{self.url} does not answer as an OpenSearch index does. Check the address.")
        source = about["mappings"].get("_source", {})
        settings = [
            f"_source.{name} is {json.dumps(source[name])}" for name in _SOURCE_FILTERS if source.get(name)
        ]
        if source.get("enabled") is False:
            settings.append("_source.enabled is false")
        if settings:
            raise InputError(
                f"Nothing was sent to {self.url}, since in its mapping {' and '.join(settings)}. An update builds "
                "a record again from _source, so it would erase the fields that are not kept there. Add the topics "
                "where the records are indexed, from: hmltc export --to jsonl"
            )

    def uuid(self) -> str:
        """It changes when the index is built again, and then has none of hmltc's topics. Empty if it is withheld."""
        try:
            (about,) = self._request("GET", "_settings").values()
            return about["settings"]["index"]["uuid"]
        except (InputError, UsageError, KeyError):  # Reading the settings takes a permission of its own.
            return ""

    def update(self, updates: Sequence[bytes]) -> Iterator[tuple[int, Refusal]]:
        """Send bulk updates, each of two lines. Gives the position of each one that was not applied."""
        start = 0
        size = 0
        for position, update in enumerate(updates):
            if position > start and (position - start == _MOST_PAPERS or size + len(update) > _MOST_BYTES):
                yield from self._send(updates, range(start, position))
                start = position
                size = 0
            size += len(update)
        yield from self._send(updates, range(start, len(updates)))

    def _send(self, updates: Sequence[bytes], positions: Sequence[int]) -> Iterator[tuple[int, Refusal]]:
        """The server answers 200 whatever became of the updates, and tells of each in `items`."""
        for attempt in range(1, _ATTEMPTS + 1):
            items = self._request("POST", "_bulk", b"".join(updates[position] for position in positions)).get(
                "items"
            )
            if not isinstance(items, list) or len(items) != len(positions):
                raise InputError(f"{self.url} did not answer for each update. Check the address.")
            busy = []
            for position, item in zip(positions, items, strict=True):
                outcome = item["update"]
                if outcome["status"] in _BUSY and attempt < _ATTEMPTS:
                    busy.append(position)
                elif outcome["status"] >= 300:
                    yield position, _refusal(outcome)
            if not busy:
                return
            positions = busy
            time.sleep(_FIRST_PAUSE * 2 ** (attempt - 1))

    def _request(self, method: str, action: str, body: bytes | None = None) -> dict[str, Any]:
        headers = {**self._headers, "Content-Type": "application/x-ndjson"} if body else self._headers
        try:
            response = self._http.request(
                method, f"{self.url}/{action}", body=body, headers=headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            reason = getattr(error, "reason", error)
            raise ClusterError(
                f"Cannot reach {self.url}: {reason}. The same command will send it all again."
            ) from None
        answer = response.data.decode(errors="replace")
        if response.status == 200:
            try:
                return dict(json.loads(answer))
            except (TypeError, ValueError):
                raise InputError(f"{self.url} does not answer as OpenSearch does: {answer!r:.200}") from None
        if response.status == 404:
            raise InputError(f"There is no index at {self.url}. Check its name.")
        if response.status in (401, 403):
            raise UsageError(
                f"{self.url} refused this account ({response.status}). Set OPENSEARCH_USER and OPENSEARCH_PASSWORD to "
                "one that may read the index's mapping and update its records."
            )
        kind = ClusterError if response.status in _BUSY or response.status >= 500 else InputError
        raise kind(f"{self.url} answered {response.status}: {answer:.300}")


def _refusal(outcome: dict[str, Any]) -> Refusal:
    """A missing index is a 404 too, so the error's type decides."""
    error = outcome.get("error") or {}
    is_missing = error.get("type") == "document_missing_exception"
    return Refusal(is_missing, f"{error.get('type', outcome['status'])}: {error.get('reason', '')}"[:300])
