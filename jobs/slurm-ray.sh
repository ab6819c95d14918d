#!/bin/sh
# Runs train or sweep on a Ray cluster over all the nodes of a Slurm job:
#   sbatch --nodes=4 --cpus-per-task=16 --gpus-per-node=1 jobs/slurm-ray.sh train CORPUS --out MODEL
# Each node's Ray is a step of this job, so Slurm ends it with the job. `ray stop` and `ray symmetric-run` would
# also end the Ray processes of your other jobs on those nodes. RAY_WAIT_SECONDS is how long the nodes may take.
set -eu

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
port=${RAY_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
export RAY_ADDRESS="$head:$port" RAY_AUTH_MODE=token RAY_worker_niceness=0
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
export RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# Without this file in its home folder, Ray's head probes the clouds' metadata addresses. It gets a home of its
# own, so that yours stays as it is. Its workers must still find your model cache and your keys.
head_home=$(mktemp -d)
echo "{}" >"$head_home/ray_bootstrap_config.yaml"
export XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" PYTHONUSERBASE="${PYTHONUSERBASE:-$HOME/.local}"
export AWS_SHARED_CREDENTIALS_FILE="${AWS_SHARED_CREDENTIALS_FILE:-$HOME/.aws/credentials}"
export AWS_CONFIG_FILE="${AWS_CONFIG_FILE:-$HOME/.aws/config}"

steps=""
trap 'kill $steps 2>/dev/null || true; rm -rf "$head_home"' EXIT
for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
    role="--address=$RAY_ADDRESS" home=$HOME
    [ "$node" != "$head" ] || role="--head --port=$port --include-dashboard=false" home=$head_home
    # shellcheck disable=SC2086
    srun --nodes=1 --ntasks=1 --nodelist="$node" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
        env HOME="$home" ray start --block --num-cpus="${SLURM_CPUS_PER_TASK:-1}" $role &
    steps="$steps $!"
done

# train sizes its workers against the nodes that are up, so all must have joined first.
timeout "${RAY_WAIT_SECONDS:-600}" python - "$SLURM_JOB_NUM_NODES" <<'PYTHON' || { echo "Not all nodes joined Ray in time." >&2; exit 5; }
import sys, time
import ray

while not ray.is_initialized():
    try:
        ray.init(logging_level="error")
    except ConnectionError:
        time.sleep(2)
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]):
    time.sleep(2)
PYTHON

hmltc "$@"
