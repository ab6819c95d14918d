"""The container's entry point. Spark starts an executor's pod with the argument `executor`; all else is a command."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

_JAVA_OPTION = "SPARK_JAVA_OPT_"
_FLAGS = {
    "--driver-url": "SPARK_DRIVER_URL",
    "--executor-id": "SPARK_EXECUTOR_ID",
    "--cores": "SPARK_EXECUTOR_CORES",
    "--app-id": "SPARK_APPLICATION_ID",
    "--hostname": "SPARK_EXECUTOR_POD_IP",
    "--resourceProfileId": "SPARK_RESOURCE_PROFILE_ID",
    "--podName": "SPARK_EXECUTOR_POD_NAME",
}


def executor_command() -> list[str]:
    """The driver describes the executor in the pod's environment."""
    home = os.environ.setdefault("SPARK_HOME", str(Path(find_spec("pyspark").origin).parent))
    numbers = sorted(
        int(name.removeprefix(_JAVA_OPTION)) for name in os.environ if name.startswith(_JAVA_OPTION)
    )
    command = ["java", *(os.environ[f"{_JAVA_OPTION}{number}"] for number in numbers)]
    command += [f"-Xmx{os.environ['SPARK_EXECUTOR_MEMORY']}"]
    command += ["-cp", f"{os.environ.get('SPARK_CONF_DIR', f'{home}/conf')}:{home}/jars/*"]
    command += ["org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend"]
    for flag, variable in _FLAGS.items():
        command += [flag, os.environ[variable]]
    return command


arguments = executor_command() if sys.argv[1] == "executor" else sys.argv[1:]
os.execvp(arguments[0], arguments)
