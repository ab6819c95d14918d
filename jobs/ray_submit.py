"""What ray-submit.sh runs: submit the command line, show its log, and end as it ended."""

import asyncio
import os
import shlex
import signal
import sys
import time

from ray.job_submission import JobSubmissionClient

import hmltc
from hmltc import ClusterError


async def follow(client: JobSubmissionClient, job: str) -> None:
    async for lines in client.tail_job_logs(job):
        sys.stdout.write(lines)


def run(client: JobSubmissionClient) -> int:
    tracking = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    job = client.submit_job(
        entrypoint=shlex.join(["python", "-m", "hmltc", *sys.argv[1:]]),
        runtime_env={"py_modules": list(hmltc.__path__), "env_vars": tracking},
    )
    try:
        asyncio.run(follow(client, job))
        while not (ended := client.get_job_info(job)).status.is_terminal():
            time.sleep(1)
    except (KeyboardInterrupt, SystemExit):
        client.stop_job(job)
        raise
    if ended.status == "SUCCEEDED":
        return 0
    sys.stderr.write(f"Job {job}: {ended.status}. {str(ended.message).splitlines()[0]}\n")
    return ended.driver_exit_code or ClusterError.exit_code


signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
try:
    sys.exit(run(JobSubmissionClient(os.environ["RAY_API_SERVER_ADDRESS"])))
except (OSError, RuntimeError) as error:
    sys.stderr.write(f"Ray's job server did not run the job: {error}\n")
    sys.exit(ClusterError.exit_code)
