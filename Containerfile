# hmltc with Spark and Java, for a scheduler or for Kubernetes (jobs/kubernetes.yaml):
#   podman build -t hmltc . && podman run --rm -v "$PWD:/work" hmltc hmltc --help
# torch is the build for CPUs. For GPUs, add --build-arg TORCH_INDEX= to take the usual one.
ARG BASE=docker.io/library/python:3.11-slim-bookworm
FROM ${BASE}

# Java 17 suits every Spark from 3.5 on. tini passes signals on, and reaps Spark's and Ray's processes.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/hmltc
COPY constraints.txt ./
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m pip install --no-cache-dir --constraint constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml README.md ./
COPY hmltc hmltc
RUN python -m pip install --no-cache-dir --constraint constraints.txt . && rm -r hmltc
COPY jobs jobs

RUN useradd --create-home --uid 1000 hmltc && install -d -o hmltc /work
USER hmltc
WORKDIR /work
# Numba keeps code for the processor that compiled it. On another kind, a container compiles again.
RUN --mount=source=.,target=/source python /source/scripts/warm_up.py

ENTRYPOINT ["tini", "--", "python", "/opt/hmltc/jobs/entrypoint.py"]
CMD ["hmltc", "--help"]
