"""hmltc's own folders: `staging` writes one, and `open_folder` opens one after checking its files."""

from hmltc.core.folders.checksums import check_files, file_sizes, fingerprint, fingerprint_files
from hmltc.core.folders.corpus_manifest import CorpusManifest
from hmltc.core.folders.formats import FORMAT_VERSIONS
from hmltc.core.folders.index_manifest import IndexManifest
from hmltc.core.folders.manifests import (
    MANIFEST,
    current_manifest,
    kind_of,
    new_manifest,
    open_folder,
    read_manifest,
    write_manifest,
)
from hmltc.core.folders.model_manifest import ModelManifest
from hmltc.core.folders.schemas import ConceptsManifest, Manifest
from hmltc.core.folders.writing import StagingFolder, check_output, hold, staging

__all__ = [
    "FORMAT_VERSIONS",
    "MANIFEST",
    "ConceptsManifest",
    "CorpusManifest",
    "IndexManifest",
    "Manifest",
    "ModelManifest",
    "StagingFolder",
    "check_files",
    "check_output",
    "current_manifest",
    "file_sizes",
    "fingerprint",
    "fingerprint_files",
    "hold",
    "kind_of",
    "new_manifest",
    "open_folder",
    "read_manifest",
    "staging",
    "write_manifest",
]
