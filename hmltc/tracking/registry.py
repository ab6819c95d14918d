"""The versions of one registered model, and its `champion` alias."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from hmltc.core.errors import BusyError, InputError, UsageError, describe_failure
from hmltc.core.storage import Location
from hmltc.tracking.mlflow_client import is_unity_catalog, open_store, registry_uri
from hmltc.tracking.models import log_model
from hmltc.tracking.recorder import create_run, end_run, log_dataset, log_values
from hmltc.tracking.records import is_missing, required

_ALIAS = "champion"
# A version may have come from another registry, which spells its tags in the other way.
_FINGERPRINT_TAGS = ("hmltc.fingerprint", "hmltc_fingerprint")


class ChampionRollback(TypedDict):
    name: str
    champion: int  # the version that is the champion now
    withdrawn: int  # the one that was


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

    def is_withdrawn(self, fingerprint: str) -> bool:
        with required(f"list the versions of {self.name}"):
            version = self._version(fingerprint)
            return version is not None and self._tag("withdrawn") in self._tags(version)

    def register(
        self,
        folder: Location,
        manifest: Mapping[str, Any],
        rules: Mapping[str, Any],
        verdict: Mapping[str, Any],
        test_data: tuple[str, str] | None = None,
    ) -> int:
        """Record the verdict in a run, and give the model's version. A model is registered only once.

        `test_data` is the name and the digest of the papers that the verdict rests on.
        """
        outcome = verdict["outcome"]
        title = f"promote {manifest['recipe']} {manifest['fingerprint'][:8]} as {self.name}: {outcome}"
        with required(f"register a version of {self.name}"):
            run = create_run(self.client, self.experiment, "promote", title)
            try:
                version = self._version(manifest["fingerprint"]) or self._add(run, folder, manifest)
                about = {"name": self.name, "version": version, "outcome": outcome}
                log_values(self.client, run, about | dict(rules), verdict["contest"] or {})
                if test_data:
                    log_dataset(self.client, run, *test_data, "evaluation", None)
                self.client.log_dict(run, dict(verdict), "verdict.json")
                if outcome != "already_champion":
                    self._set_tag(version, "outcome", outcome)
            except BaseException as error:
                end_run(self.client, run, "FAILED", describe_failure(error))
                raise
            end_run(self.client, run, "FINISHED")
        return version

    def crown(self, version: int, beaten: int | None) -> None:
        if self.champion() != beaten:
            raise BusyError(f"Another run changed the champion of {self.name} meanwhile. Promote again.")
        with required(f"move the champion of {self.name}"):
            self._set_tag(version, "replaced", "none" if beaten is None else str(beaten))
            self.client.set_registered_model_alias(self.name, _ALIAS, str(version))

    def roll_back(self, to: int | None = None) -> ChampionRollback:
        """Withdraw the champion in favour of this version, or else of the champion before it."""
        current = self.champion()
        if current is None:
            raise InputError(f"models:/{self.name} has no champion, so there is nothing to roll back.")
        if to == current:
            raise UsageError(f"Version {to} is the champion of {self.name} already.")
        with required(f"roll back the champion of {self.name}"):
            restored = self._earlier_champion(current) if to is None else to
            was_withdrawn = self._tag("withdrawn") in self._tags(restored)
            # The tag comes first, so that no moment exists at which `promote` could crown the model again.
            self._set_tag(current, "withdrawn", "true")
            self.client.set_registered_model_alias(self.name, _ALIAS, str(restored))
            if was_withdrawn:
                self.client.delete_model_version_tag(self.name, str(restored), self._tag("withdrawn"))
            title = f"rollback {self.name} from version {current} to {restored}"
            run = create_run(self.client, self.experiment, "rollback", title)
            result = ChampionRollback(name=self.name, champion=restored, withdrawn=current)
            log_values(self.client, run, result, {})
            end_run(self.client, run, "FINISHED")
        return result

    def _earlier_champion(self, current: int) -> int:
        seen = {current}
        earlier = self._replaced_by(current)
        while earlier is not None and earlier not in seen:
            if self._tag("withdrawn") not in self._tags(earlier):
                return earlier
            seen.add(earlier)
            earlier = self._replaced_by(earlier)
        raise InputError(
            f"Version {current} of {self.name} has no earlier champion to go back to. Name a version with --to."
        )

    def _replaced_by(self, version: int) -> int | None:
        """The champion that this version beat. Before release 0.3.0, only the run of `promote` recorded it."""
        if tag := self._tags(version).get(self._tag("replaced")):
            return None if tag == "none" else int(tag)
        won = f"params.name = '{self.name}' and params.version = '{version}' and params.outcome = 'better'"
        runs = self.client.search_runs([self.experiment], won, max_results=1)
        return int(runs[0].data.params["champion"]) if runs else None

    def _tags(self, version: int) -> Mapping[str, str]:
        return self.client.get_model_version(self.name, str(version)).tags

    def _set_tag(self, version: int, field: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, str(version), self._tag(field), value)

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
