#!/bin/sh
# One night: bring the index up to date, then export what changed. Ends with the code of the step that failed.
#   jobs/nightly.sh MODEL INPUT INDEX FORMAT EXPORTS [LOADER...]
# LOADER is your catalogue's import command, and is given the export's path. Once it has succeeded the export is
# removed. One that is left counts as not loaded, so the next night's covers it too.
# For marc and marcxml, the subjects are merged into INPUT's records. For opensearch, EXPORTS may be the address of
# the search engine's index, which then gets the changes directly.
set -eu
[ $# -ge 5 ] || { echo "usage: $0 MODEL INPUT INDEX FORMAT EXPORTS [LOADER...]" >&2; exit 2; }
model=$1 input=$2 index=$3 format=$4 exports=$5
shift 5
"$(dirname "$0")/spark-submit.sh" classify "$model" "$input" --out "$index"

case $exports in
    http://* | https://*) exec hmltc load "$index" --to "$format" --url "$exports" ;;
esac
changes=$exports/changes.$format
case $format in
    marc | marcxml) hmltc export "$index" --to "$format" --into "$input" --changed --out "$changes" ;;
    *) hmltc export "$index" --to "$format" --changed --out "$changes" ;;
esac
if [ $# -gt 0 ]; then
    "$@" "$changes"
    rm -r "$changes"
fi
