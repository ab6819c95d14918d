"""A model's folder: what its manifest says of the files, and the check against it."""

from hmltc.core.errors import InputError
from hmltc.core.folders import FORMAT_VERSIONS, fingerprint_files, open_folder, write_manifest
from hmltc.core.folders.checksums import file_checksums
from hmltc.core.folders.model_manifest import ModelFiles, ModelManifest
from hmltc.core.storage import Location

_MOST_BYTES_HASHED = 2 << 30  # Past this, SHA-256 would slow each worker's start too much.


def finish_member(folder: Location, files: ModelFiles) -> None:
    """Write the manifest of a model that is saved inside another.

    It has no date and no library versions, so that the same members give the same fingerprint.
    """
    head = {"kind": "model", "format_version": FORMAT_VERSIONS["model"]}
    write_manifest(folder, {**head, **files, "checksums": file_checksums(folder)})


def check_model(folder: Location) -> ModelManifest:
    """The manifest of a model whose files are all there, and whole."""
    manifest = open_folder(folder, "model")
    if manifest["format_version"] == 1:
        _check_fingerprint(folder, manifest)
    return manifest


def _check_fingerprint(folder: Location, manifest: ModelManifest) -> None:
    """Without checksums the fingerprint still shows damage, though not in which file."""
    if sum(manifest["files"].values()) > _MOST_BYTES_HASHED:
        return
    if fingerprint_files([folder / name for name in manifest["files"]]) != manifest["fingerprint"]:
        raise InputError(
            f"{folder} is damaged: its files do not match its fingerprint. Copy the model again."
        )
