"""An OAI-PMH repository, through oaipmh-scythe."""

import logging
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx2
from lxml import etree
from oaipmh_scythe import Scythe, exceptions
from oaipmh_scythe.config import HTTPConfig

from hmltc import __version__
from hmltc.core.errors import ClusterError, InputError, UsageError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 180  # Some catalogues build the whole list before they send its first page.
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
_PAUSES = (1, 2, 4, 8)  # in seconds, between tries, where the repository names none
_MOST_TRIES = 10  # where it does
_LONGEST_PAUSE = 3600
# XML forbids these characters, raw or as references, but repositories pass them on from pasted text.
_CONTROLS = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[\da-fA-F]));"
)
_ROOT = re.compile(rb"<(?:[\w.-]+:)?OAI-PMH[\s>]")


class RepositoryFacts(NamedTuple):
    now: str  # by the repository's clock
    has_seconds: bool  # in its datestamps, and not only days
    reports_deletions: bool


class Page(NamedTuple):
    records: list[bytes]  # each as one line of XML
    token: str | None  # of the next page
    total: int | None  # the records in the whole list, if the repository says
    is_refusal: bool = (
        False  # "No records match": some repositories end a list so, and others an expired token.
    )


class BrokenListError(ClusterError):
    """A list of records cannot be followed to its end, and must be fetched from its start."""

    def __init__(self, message: str, records: int | None = None) -> None:
        super().__init__(message)
        self.records = records  # after which it ended, if it did


class Repository:
    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._address = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise UsageError(f"{url} is not an address: {error}.") from None
        config = HTTPConfig(timeout=_TIMEOUT_SECONDS, user_agent=f"hmltc/{__version__}")
        self._scythe = Scythe(url, http_config=config)
        client = self._scythe.client
        client.follow_redirects = True
        client.event_hooks = {"request": [self._check_host], "response": [self._check_response]}

    def close(self) -> None:
        self._scythe.close()

    def identify(self) -> RepositoryFacts:
        root = self._ask(verb="Identify")
        return RepositoryFacts(
            now=root.findtext("{*}responseDate", "").strip(),
            has_seconds="hh" in root.findtext(".//{*}granularity", ""),
            reports_deletions=root.findtext(".//{*}deletedRecord", "").strip() != "no",
        )

    def first_page(self, metadata_prefix: str, set_: str | None, since: str | None) -> Page:
        query = {"metadataPrefix": metadata_prefix, "set": set_, "from": since}
        try:
            return self._page(**{name: value for name, value in query.items() if value})
        except exceptions.NoRecordsMatch:
            return Page([], None, 0)
        except exceptions.CannotDisseminateFormat:
            prefixes = self._ask(verb="ListMetadataFormats").iterfind(".//{*}metadataPrefix")
            offered = ", ".join(prefix.text or "" for prefix in prefixes)
            raise UsageError(
                f"{self.url} has no format {metadata_prefix!r}. For --metadata-prefix it offers: {offered}."
            ) from None
        except exceptions.NoSetHierarchy:
            raise UsageError(f"{self.url} has no sets. Leave out --set.") from None

    def next_page(self, token: str) -> Page:
        try:
            return self._page(resumptionToken=token)
        except exceptions.NoRecordsMatch:
            return Page([], None, None, is_refusal=True)
        except exceptions.BadResumptionToken as error:
            raise BrokenListError(f"{self.url} does not accept its own resumption token ({error}).") from None

    def _page(self, **query: str) -> Page:
        listed = self._ask(verb="ListRecords", **query).find("{*}ListRecords")
        if listed is None:
            raise InputError(f"{self.url} answered ListRecords with no list of records.")
        records = []
        for record in listed.iterfind("{*}record"):
            if not record.findtext("{*}header/{*}identifier", "").strip():
                raise InputError(
                    f"{self.url} sent a record with no identifier. Tell the repository's keepers."
                )
            records.append(etree.tostring(record, encoding="utf-8", with_tail=False).replace(b"\n", b"&#10;"))
        token = listed.find("{*}resumptionToken")
        if token is None:
            return Page(records, None, None)
        total = token.get("completeListSize", "")
        return Page(records, (token.text or "").strip() or None, int(total) if total.isdecimal() else None)

    def _ask(self, **query: str) -> etree._Element:
        """Scythe's own parser mends XML that was cut short, and a page that lost its token would end the list."""
        content = _CONTROLS.sub(b" ", self._fetch(query))
        parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, huge_tree=True)
        try:
            return etree.fromstring(content.lstrip(), parser)
        except etree.XMLSyntaxError as error:
            before = b"\n".join(content.split(b"\n")[: error.lineno])
            identifiers = re.findall(rb"<identifier>([^<]*)", before)
            near = f", near the record {identifiers[-1].decode(errors='replace')}" if identifiers else ""
            raise InputError(
                f"{self.url} sent XML that is damaged or cut short{near}: {error.msg}."
            ) from None

    def _fetch(self, query: dict[str, str]) -> bytes:
        """Scythe's own retries read Retry-After only as seconds, and only with the status 503."""
        tries = 0
        while True:
            tries += 1
            try:
                # The address may have parameters of its own, such as a key.
                return self._scythe.harvest({**self._address.params, **query}).http_response.content
            except (exceptions.BadArgument, exceptions.BadVerb, exceptions.GeneralOAIPMHError) as error:
                raise UsageError(f"{self.url} refused {query['verb']}: {str(error)[:200]}") from None
            except httpx2.HTTPStatusError as error:
                fault = f"answered {error.response.status_code} {error.response.reason_phrase}"
                if error.response.status_code not in _PASSING_FAULTS:
                    raise UsageError(
                        f"{self.url} {fault}. Check the address, and who may harvest it."
                    ) from None
                asked = _retry_after(error.response)
            except httpx2.RequestError as error:
                fault = f"cannot be reached ({str(error) or type(error).__name__})"
                asked = None
            if asked is None and tries <= len(_PAUSES):
                pause = float(_PAUSES[tries - 1])
            elif asked is not None and asked <= _LONGEST_PAUSE and tries < _MOST_TRIES:
                pause = asked
            else:
                wait = f", and asks for a pause of {asked:,.0f} s" if asked else ""
                raise ClusterError(f"{self.url} {fault}{wait}. Run the command again later: nothing is lost.")
            log.info("The repository %s. Trying again in %.0f s.", fault, pause)
            time.sleep(pause)

    def _check_host(self, request: httpx2.Request) -> None:
        """A run contacts only the machines that the user named."""
        if request.url.host != self._address.host:
            raise UsageError(
                f"{self.url} has moved to {request.url.copy_with(query=None)}. Give that address."
            )

    def _check_response(self, response: httpx2.Response) -> None:
        """An OAI-PMH error may come with any status. Scythe reads those, but fails on an answer that is not XML."""
        if response.is_redirect or _ROOT.search(response.read(), endpos=4000):
            return
        response.raise_for_status()
        raise UsageError(
            f"{self.url} answers, but not in OAI-PMH. Give the repository's base URL, which often ends in /oai."
        )


def _retry_after(response: httpx2.Response) -> float | None:
    """In seconds. The header holds those, or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None
