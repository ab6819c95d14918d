"""The options of the commands that fetch papers: `harvest` and `dataset`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from hmltc.commands.options.base import OnePath, Option, Options


@dataclass(frozen=True)
class HarvestOptions(Options):
    url: Annotated[str, Option("the repository's OAI-PMH base URL", "URL")]
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder of records, which later runs keep up to date", "FOLDER")]
    set: Annotated[
        str | None, Option("harvest only this set", "SPEC", unset="the folder's, or all records")
    ] = None
    metadata_prefix: Annotated[
        str | None, Option("the records' format, such as marc21", "PREFIX", unset="the folder's, or oai_dc")
    ] = None
    full: Annotated[bool, Option("fetch every record again, and take those that are gone for deleted")] = (
        False
    )

    def other_faults(self) -> Iterator[str]:
        if not self.url.lower().startswith(("http://", "https://")):
            yield f"url must start with http:// or https://, unlike {self.url!r}."
        elif "verb=" in self.url.partition("?")[2]:
            yield "url must be the base URL, without ?verb= and what follows. Use --set and --metadata-prefix."


@dataclass(frozen=True)
class DatasetOptions(Options):
    name: Annotated[Literal["tib-sid"], Option("the data set, which must be tib-sid", "NAME")]
    source: Annotated[
        OnePath | None,
        Option(
            "a copy of the makers' repository: a folder, or a zip or tar file, or the web address of such a file",
            "SOURCE",
            unset="download it from GitHub",
        ),
    ] = None
    _: KW_ONLY
    out: Annotated[OnePath, Option("the folder for the papers and the taxonomy", "FOLDER")]
