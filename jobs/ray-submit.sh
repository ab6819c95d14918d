#!/bin/sh
# Runs train or sweep as a job on a Ray cluster, whose nodes have hmltc and can reach the paths:
#   RAY_API_SERVER_ADDRESS=http://head:8265 jobs/ray-submit.sh train CORPUS --out MODEL
set -eu
environment=$(python -c '
import json, os
print(json.dumps({"env_vars": {k: v for k, v in os.environ.items() if k.startswith("MLFLOW_")}}))')
exec ray job submit --address "${RAY_API_SERVER_ADDRESS:?Set RAY_API_SERVER_ADDRESS, such as http://head:8265}" \
    --runtime-env-json "$environment" -- python -m hmltc "$@"
