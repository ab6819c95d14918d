"""The contract of storage on emulators of GCS and Azure, with made-up keys.

These clients may ask a cloud's metadata service for credentials, so the tests run only where there is no
route out: unshare -rn sh -c 'ip link set lo up && make test-cluster'
"""

import base64
import shutil
import uuid
from pathlib import Path

import pytest
from support.storage_contract import StorageContract

from hmltc.core.storage import Location

ROUTES = Path("/proc/net/route")
pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(
        not ROUTES.exists() or len(ROUTES.read_text().splitlines()) > 1,
        reason="this is not a network namespace with only loopback",
    ),
]


@pytest.fixture(scope="module")
def bucket(site):
    port = site.free_port()
    server = site.start(
        "gcs",
        *("gcp-storage-emulator", "start", "--host=127.0.0.1", f"--port={port}"),
        *("--default-bucket=library", "--no-store-on-disk"),
    )
    site.wait_for_port(server, port)
    options = f"endpoint_override=127.0.0.1:{port}&scheme=http&retry_limit_seconds=5"
    return Location.of(f"gs://anonymous@library?{options}")


@pytest.mark.skipif(not shutil.which("gcp-storage-emulator"), reason="gcp-storage-emulator is not installed")
class TestGcs(StorageContract):
    @pytest.fixture
    def root(self, bucket):
        return bucket / uuid.uuid4().hex


@pytest.fixture(scope="module")
def container(site):
    port = site.free_port()
    key = base64.b64encode(b"made-up-for-this-test").decode()
    server = site.start(
        "azurite",
        *("azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence"),
        *("--disableTelemetry", "--skipApiVersionCheck", "--silent"),
        AZURITE_ACCOUNTS=f"library:{key}",
    )
    site.wait_for_port(server, port)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURE_STORAGE_KEY", key)
        options = f"endpoint_override=127.0.0.1:{port}&scheme=http"
        container = Location.of(f"abfss://papers@library.dfs.core.windows.net?{options}")
        filesystem, name = container.resolve()
        filesystem.create_dir(name)
        yield container


@pytest.mark.skipif(not shutil.which("azurite-blob"), reason="azurite-blob is not on PATH; npm has azurite")
class TestAzure(StorageContract):
    @pytest.fixture
    def root(self, container):
        return container / uuid.uuid4().hex
