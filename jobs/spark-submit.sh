#!/bin/sh
# Runs prepare, concepts or classify on a Spark cluster:
#   SPARK_MASTER=spark://head:7077 jobs/spark-submit.sh classify MODEL INPUT --out INDEX
# SPARK_OPTIONS holds further options for spark-submit, such as "--executor-memory 4g".
set -euf
# shellcheck disable=SC2086
exec spark-submit --master "${SPARK_MASTER:?Set SPARK_MASTER, such as spark://head:7077}" ${SPARK_OPTIONS:-} \
    "$(dirname "$0")/main.py" "$@"
