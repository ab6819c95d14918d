#!/bin/sh
# One night: bring the index up to date, then export what changed. Ends with the code of the step that failed.
#   jobs/nightly.sh MODEL INPUT INDEX FORMAT EXPORTS
# Each night's export gets a name of its own under EXPORTS, so none replaces one that is still to be loaded.
set -eu
[ $# -eq 5 ] || { echo "usage: $0 MODEL INPUT INDEX FORMAT EXPORTS" >&2; exit 2; }
"$(dirname "$0")/spark-submit.sh" classify "$1" "$2" --out "$3"
hmltc export "$3" --to "$4" --changed --out "$5/$(date -u +%Y%m%dT%H%M%SZ).$4"
