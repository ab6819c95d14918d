"""Processes of Spark that the kernel kills."""

import os
import signal
import subprocess
import sys

import pytest

from hmltc.core.errors import ClusterError
from hmltc.engines.spark.session import spark_job

# The command's own JVM is killed by one of its own tasks, while the job runs.
_KILL_THE_JVM = """
import os, signal
from hmltc.cli import main
from hmltc.engines.spark import prepare

def job(spark, *arguments):
    jvm = spark.sparkContext._gateway.proc.pid
    spark.sparkContext.parallelize([0], 1).foreach(lambda _: os.kill(jvm, signal.SIGKILL))

prepare.prepare = job
main()
"""


@pytest.mark.engine
def test_a_dead_jvm_gets_code_5_and_a_few_lines(sample, tmp_path):
    line = [
        "prepare",
        sample / "papers.jsonl",
        "--taxonomy",
        sample / "taxonomy.tsv",
        "--out",
        tmp_path / "c",
    ]
    done = subprocess.run([sys.executable, "-c", _KILL_THE_JVM, *line], capture_output=True, text=True)
    assert (done.returncode, "spark.driver.memory" in done.stderr) == (5, True), done.stderr
    assert len(done.stderr.splitlines()) <= 6, done.stderr


def test_a_dead_python_worker_is_a_cluster_error(spark):
    def die(batches):
        os.kill(os.getpid(), signal.SIGKILL)
        yield from batches

    with pytest.raises(ClusterError, match=r"Python workers died.*memory"), spark_job("Dying"):
        spark.range(1, numPartitions=1).mapInArrow(die, "id long").collect()
