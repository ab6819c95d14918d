"""Getting a Ray: the caller's, the one at RAY_ADDRESS, or a private one on this machine.

ray is imported inside the functions, since it reads some switches from the environment on import.
"""

import json
import logging
import os
import re
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

import hmltc
from hmltc.core.errors import ClusterError
from hmltc.core.machine import environment
from hmltc.engines.ray.private import LOOPBACK, PrivateRay, private_ray

log = logging.getLogger(__name__)

_DEFAULT_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.3",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "300",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

_standing_by: ContextVar[PrivateRay | None] = ContextVar("standing_by", default=None)


def is_remote() -> bool:
    """Whether fits go to the cluster at RAY_ADDRESS, and not to a Ray that hmltc starts on this machine."""
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


@contextmanager
def standing_by() -> Iterator[None]:
    """If `connected` would start a Ray, begin that now, and keep the same one for every plan within."""
    ray = sys.modules.get("ray")
    if is_remote() or _standing_by.get() or (ray and ray.is_initialized()):
        yield
        return
    with private_ray(_unless_set(_DEFAULT_ENVIRONMENT)) as private:
        earlier = _standing_by.set(private)
        try:
            yield
        finally:
            _standing_by.reset(earlier)


@contextmanager
def connected() -> Iterator[bool]:
    """Leave Ray as it was found: one that hmltc starts is stopped, and the caller's keeps running.

    Gives whether hmltc started it.
    """
    with standing_by(), environment(_unless_set(_DEFAULT_ENVIRONMENT)), ExitStack() as stack:
        import ray

        if ray.is_initialized():
            yield False
            return
        private = _standing_by.get()
        if private:
            stack.enter_context(_token(private.token))
            stack.enter_context(_on_loopback())
        stack.callback(ray.shutdown)
        if private:
            ray.init(private.address, _node_ip_address=LOOPBACK, **_logging_options())
        else:
            _join(os.environ["RAY_ADDRESS"])
        yield private is not None


def _unless_set(defaults: Mapping[str, str]) -> dict[str, str]:
    return {key: os.environ.get(key, value) for key, value in defaults.items()}


@contextmanager
def _token(token: str) -> Iterator[None]:
    from ray._raylet import AuthenticationTokenLoader

    with environment({"RAY_AUTH_TOKEN": token}):
        AuthenticationTokenLoader.instance().reset_cache()  # It would keep the token of an earlier Ray.
        try:
            yield
        finally:
            AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Else Ray puts the public address of the machine in place of loopback. It reads its variable only on import."""
    from ray._private import ray_constants

    earlier = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = earlier


def _logging_options() -> dict[str, object]:
    verbose = log.isEnabledFor(logging.DEBUG)
    return {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.CRITICAL}


def _join(address: str) -> None:
    import ray

    host_and_port = re.fullmatch(r"\[?([^/]+?)]?:(\d{1,5})", address)
    try:
        if host_and_port:  # Ray would keep trying a dead address for many minutes.
            host, port = host_and_port.groups()
            socket.create_connection((host, int(port)), timeout=30).close()
        ray.init(address, runtime_env=_runtime_env(), **_logging_options())
    except ray.exceptions.AuthenticationError:
        raise ClusterError(
            f"The Ray cluster at {address} wants its token: set RAY_AUTH_MODE=token, and give the head's "
            "token in RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH."
        ) from None
    except (OSError, ValueError) as error:
        raise ClusterError(f"No Ray cluster answers at RAY_ADDRESS={address}: {error}") from None


def _runtime_env() -> dict[str, list[str]]:
    """Send hmltc to the workers, unless a submitted job names its modules itself: Ray refuses two lists."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    if "py_modules" in job.get("runtime_env", {}):
        return {}
    return {"py_modules": [str(Path(hmltc.__file__).parent)]}
