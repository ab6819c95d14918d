"""The options of the commands that run a server."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from hmltc.commands.options.base import OnePath, Option, Options, Paths, as_inputs
from hmltc.commands.options.export import Agency, Scheme, UriPrefix, marc_option_faults
from hmltc.commands.options.shared import IndexPath, InputPaths, ReadingOptions

_LISTENING = "where to listen"
_TOKEN = re.compile(r"[\w.~-]{8,}", re.ASCII)
_ORIGIN = re.compile(r"https?://[^/\s*]+/?")
_HOST = re.compile(r"[^/\s*@]+")

Port = Annotated[
    int, Option("the port, or 0 for any free one", "N", minimum=0, maximum=65535, group=_LISTENING)
]
Host = Annotated[str, Option("the address; 0.0.0.0 lets other machines in", "ADDRESS", group=_LISTENING)]
OtherHosts = Annotated[
    str | Sequence[str],
    Option("another name by which the server is reached, such as a proxy's", "NAME", group=_LISTENING),
]
OnReady = Annotated[
    Callable[[str], None] | None, Option("called with the page's address once it answers", python_only=True)
]


@dataclass(frozen=True)
class ReviewOptions(ReadingOptions):
    index: IndexPath
    inputs: InputPaths
    _: KW_ONLY
    model: Annotated[
        OnePath | None,
        Option("the index's model, which gives the evidence", "MODEL", unset="where classify found it"),
    ] = None
    reviewer: Annotated[
        str | None, Option("the name that the page offers for decisions", "NAME", unset="the page asks")
    ] = None
    scheme: Scheme = None
    uri_prefix: UriPrefix = None
    agency: Agency = None
    port: Port = 5050
    host: Host = "127.0.0.1"
    allow_host: OtherHosts = ()
    token: Annotated[
        str | None,
        Option(
            "what a browser must show, as part of the page's address",
            "TEXT",
            unset="HMLTC_REVIEW_TOKEN, or else a random one if other machines can reach the page",
            group=_LISTENING,
        ),
    ] = None
    on_ready: OnReady = None

    def other_faults(self) -> Iterator[str]:
        yield from super().other_faults()
        yield from _host_faults(self.host, self.allow_host)
        yield from marc_option_faults(self)
        if self.token is not None:
            yield from token_faults(self.token)


@dataclass(frozen=True)
class ServeOptions(Options):
    models: Annotated[
        Paths,
        Option(
            "model folders or MLflow URIs; ID=MODEL gives a project another id than the model's name", "MODEL"
        ),
    ]
    _: KW_ONLY
    language: Annotated[
        str | Sequence[str],
        Option("the language of the topics' names; the first is the default", "CODE", "the model's, or en"),
    ] = ()
    taxonomy: Annotated[
        OnePath | None, Option("a file with the topics' names in each language", "FILE", "the model's names")
    ] = None
    max_bytes: Annotated[int, Option("refuse a larger request", "N", minimum=1)] = 2_000_000
    max_pdf_bytes: Annotated[int, Option("refuse a larger PDF", "N", minimum=1)] = 50_000_000
    scheme: Scheme = None
    uri_prefix: UriPrefix = None
    port: Port = 5000
    host: Host = "127.0.0.1"
    allow_host: OtherHosts = ()
    allow_origin: Annotated[
        str | Sequence[str], Option("a site whose pages may call the API", "URL", group=_LISTENING)
    ] = ()
    on_ready: OnReady = None

    def other_faults(self) -> Iterator[str]:
        yield from _host_faults(self.host, self.allow_host)
        yield from marc_option_faults(self)
        if len(as_inputs(self.language)) > 1 and not self.taxonomy:
            yield "A model has its topics' names in one language. For several, give their file as --taxonomy."
        for origin in as_inputs(self.allow_origin):
            if not _ORIGIN.fullmatch(origin):
                yield f"allow_origin must be a site such as https://catalogue.example.org, not {origin!r}."


def token_faults(token: str) -> Iterator[str]:
    if not _TOKEN.fullmatch(token):
        yield "The token must have 8 characters or more, and only letters, digits and any of . _ ~ -"


def _host_faults(host: str, others: str | Sequence[str]) -> Iterator[str]:
    for name in [host, *as_inputs(others)]:
        if not _HOST.fullmatch(name):
            yield f"A host is one address or name, such as subjects.example.org, not {name!r}."
