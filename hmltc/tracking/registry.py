"""The versions of one registered model, and its `champion` alias."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hmltc import __version__
from hmltc.core.errors import BusyError, UsageError
from hmltc.core.storage import Location
from hmltc.tracking.mlflow_client import is_unity_catalog, open_store, registry_uri
from hmltc.tracking.models import log_model
from hmltc.tracking.records import is_missing, required
from hmltc.tracking.runs import log_values

_ALIAS = "champion"
_FINGERPRINT_TAGS = (
    "hmltc.fingerprint",
    "hmltc_fingerprint",
)  # A version may have come from another registry.


@dataclass(frozen=True)
class Registry:
    name: str
    client: Any
    experiment: str
    is_unity_catalog: bool

    @classmethod
    def open(cls, name: str) -> "Registry":
        # The name stands in URIs and in search filters, neither of which has a way to escape it.
        if not re.fullmatch(r"\w[\w.\-]{0,199}", name):
            raise UsageError(f"A model's name is up to 200 letters, digits, '_', '-' and '.', not {name!r}.")
        with required("open its registry"):
            uri = registry_uri(name)
            client, experiment = open_store(uri)
        return cls(name, client, experiment, is_unity_catalog(uri))

    def uri(self, version: int) -> str:
        return f"models:/{self.name}/{version}"

    def champion(self) -> int | None:
        with required(f"give the champion of {self.name}"):
            registered = self._registered()
        return int(registered.aliases[_ALIAS]) if registered and _ALIAS in registered.aliases else None

    def register(
        self,
        folder: Location,
        manifest: Mapping[str, Any],
        rules: Mapping[str, Any],
        verdict: Mapping[str, Any],
    ) -> int:
        """Record the verdict in a run, and give the model's version. A model is registered only once."""
        outcome = verdict["outcome"]
        with required(f"register a version of {self.name}"):
            tags = {"hmltc.job": "promote", "hmltc.version": __version__}
            run = self.client.create_run(self.experiment, tags=tags, run_name="promote").info.run_id
            try:
                version = self._version(manifest["fingerprint"]) or self._add(run, folder, manifest)
                about = {"name": self.name, "version": version, "outcome": outcome}
                log_values(self.client, run, about | dict(rules), verdict["contest"] or {})
                self.client.log_dict(run, dict(verdict), "verdict.json")
                if outcome != "already_champion":
                    self.client.set_model_version_tag(self.name, str(version), self._tag("outcome"), outcome)
            except BaseException:
                self.client.set_terminated(run, "FAILED")
                raise
            self.client.set_terminated(run)
        return version

    def crown(self, version: int, beaten: int | None) -> None:
        if self.champion() != beaten:
            raise BusyError(f"Another run changed the champion of {self.name} meanwhile. Promote again.")
        with required(f"move the champion of {self.name}"):
            self.client.set_registered_model_alias(self.name, _ALIAS, str(version))

    def _registered(self) -> Any:
        try:
            return self.client.get_registered_model(self.name)
        except Exception as error:
            if is_missing(error):
                return None
            raise

    def _tag(self, field: str) -> str:
        """Unity Catalog refuses a full stop in a tag's key."""
        return f"hmltc_{field}" if self.is_unity_catalog else f"hmltc.{field}"

    def _version(self, fingerprint: str) -> int | None:
        numbers = (
            int(version.version)
            for version in self._versions()
            if version.status == "READY" and fingerprint in map(version.tags.get, _FINGERPRINT_TAGS)
        )
        return min(numbers, default=None)

    def _versions(self) -> Iterator[Any]:
        """Unity Catalog searches by name alone, and leaves the tags out of what it finds."""
        if not self._registered():
            return
        token = None
        while True:
            page = self.client.search_model_versions(f"name='{self.name}'", page_token=token)
            for found in page:
                yield (
                    self.client.get_model_version(self.name, found.version)
                    if self.is_unity_catalog
                    else found
                )
            if not (token := page.token):
                return

    def _add(self, run: str, folder: Location, manifest: Mapping[str, Any]) -> int:
        uri = log_model(self.client, run, folder, typed_inputs=self.is_unity_catalog)
        if not self._registered():
            self.client.create_registered_model(self.name)
        tags = {self._tag(field): manifest[field] for field in ("fingerprint", "recipe")}
        model_id = uri.removeprefix("models:/")
        return int(self.client.create_model_version(self.name, uri, run, tags, model_id=model_id).version)
