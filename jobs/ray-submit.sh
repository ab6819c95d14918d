#!/bin/sh
# Runs train or sweep as a job on a Ray cluster, and ends with the job's own exit code:
#   RAY_API_SERVER_ADDRESS=http://head:8265 jobs/ray-submit.sh train /shared/corpus --out /shared/model
# hmltc and the MLFLOW_ variables travel with the job. Paths must be absolute, and the same on every node.
# This uses Ray's client and not `ray job submit`, which ends with 1 whatever the job ended with.
set -eu
: "${RAY_API_SERVER_ADDRESS:?Set RAY_API_SERVER_ADDRESS, such as http://head:8265}"
exec python "$(dirname "$0")/ray_submit.py" "$@"
