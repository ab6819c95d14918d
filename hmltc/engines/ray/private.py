"""A Ray on this machine for hmltc alone, held by a child process, so that it starts while other work goes on."""

import json
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from hmltc.core.errors import ClusterError
from hmltc.core.machine import cores

LOOPBACK = "127.0.0.1"

# Its input ends when hmltc closes it or dies, so no Ray is left behind.
_HOLDER = """
import json, sys
import ray
context = ray.init(**json.loads(sys.argv[1]))
print("address", context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""
# Its workers are the user's job, and should not give way to all else.
_FULL_PRIORITY = {"RAY_worker_niceness": "0"}
# A socket's path has 107 bytes at most (103 on macOS), and Ray adds up to 68 to its temporary folder.
_MAX_TEMP_FOLDER_BYTES = 35
_SHORT_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_GOOGLE_CREDENTIALS = "~/.config/gcloud/application_default_credentials.json"


@dataclass(frozen=True)
class PrivateRay:
    token: str  # It keeps the machine's other users out.
    output: IO[str]  # the holder's, with its errors

    @cached_property
    def address(self) -> str:
        """Waits until Ray has started."""
        said = []
        for line in self.output:
            if line.startswith("address "):
                return line.split()[1]
            said.append(line)
        raise ClusterError(f"Ray did not start. --local trains without it.\n{''.join(said)[-600:]}")


@contextmanager
def private_ray(environment: Mapping[str, str]) -> Iterator[PrivateRay]:
    """Begin to start a Ray whose processes have these variables, and stop it at the end."""
    token = secrets.token_hex()
    options = {
        "address": "local",
        "num_cpus": cores(),
        "include_dashboard": False,
        "object_store_memory": 200 << 20,  # Data travels as files, so the store holds only plans.
        "_node_ip_address": LOOPBACK,
        "log_to_driver": False,
        "logging_level": "critical",
    }
    with ExitStack() as stack:
        own = {
            "HOME": stack.enter_context(_scratch_home()),
            "RAY_TMPDIR": stack.enter_context(_short_temp_folder()),
            "RAY_AUTH_TOKEN": token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback, in place of a route look-up.
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        }
        holder = subprocess.Popen(
            [sys.executable, "-P", "-c", _HOLDER, json.dumps(options)],
            env={**_in_real_home(), **_FULL_PRIORITY, **os.environ, **environment, **own},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,  # Ctrl-C is for hmltc, which then stops Ray in order.
        )
        stack.enter_context(holder)
        assert holder.stdout is not None
        yield PrivateRay(token, holder.stdout)


@contextmanager
def _scratch_home() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="hmltc-ray-") as home:
        # Without this file, Ray probes the clouds' metadata addresses, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        yield home


def _in_real_home() -> dict[str, str]:
    """Ray's processes get a temporary HOME, but must still find what lies in the real one."""
    paths = {
        "XDG_CACHE_HOME": "~/.cache",
        "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
        "AWS_CONFIG_FILE": "~/.aws/config",
        "AZURE_CONFIG_DIR": "~/.azure",
        "PYTHONUSERBASE": site.getuserbase(),
    }
    if Path(_GOOGLE_CREDENTIALS).expanduser().exists():  # Google's client fails if it is named and missing.
        paths["GOOGLE_APPLICATION_CREDENTIALS"] = _GOOGLE_CREDENTIALS
    return {key: str(Path(path).expanduser()) for key, path in paths.items()}


@contextmanager
def _short_temp_folder() -> Iterator[str]:
    """Where TMPDIR is too long for Ray's sockets, as under Slurm, reach it through a short link."""
    folder = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    if len(bytes(folder)) <= _MAX_TEMP_FOLDER_BYTES:
        yield str(folder)
        return
    parent = next((short for short in _SHORT_FOLDERS if os.access(short, os.W_OK)), None)
    if parent is None:
        raise ClusterError(
            f"{folder} is too long a path for Ray's sockets. Set RAY_TMPDIR to a folder whose path has at "
            f"most {_MAX_TEMP_FOLDER_BYTES} bytes, or train with --local."
        )
    (folder / "ray").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="hmltc-", dir=parent) as short:
        Path(short, "ray").symlink_to(folder / "ray")
        yield short
