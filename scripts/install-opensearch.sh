#!/bin/sh
# Usage: install-opensearch.sh PREFIX
#
# Installs conda-forge's OpenSearch, with a Java of its own, for tests/test_opensearch.py.
# With no conda-style installer it installs nothing, and that test skips.
set -eu
prefix=${1:?Name the folder to install in.}
umask 022

for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null 2>&1 || continue
    exec "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "opensearch=3"
done
echo "OpenSearch is not installed, since there is no micromamba, mamba or conda. Its test will skip." >&2
