#!/bin/sh
# Fail the build if any pipeline scores worse than it did in a saved baseline.
#
#   ci_gate.sh DATA TARGET BASELINE [further options of `catbench compare`]
#
# Exit status: 0 passed, 1 worse or failed, 2 bad input.
set -eu

if [ $# -lt 3 ]; then
    echo "Usage: $0 DATA TARGET BASELINE [OPTIONS]" >&2
    exit 2
fi
data=$1 target=$2 baseline=$3
shift 3

# A missing baseline must not pass: a wrong path would turn the gate off for good.
if [ ! -f "$baseline" ]; then
    echo "There is no baseline. Make one and commit it: catbench compare '$data' -t '$target' -o '$baseline'" >&2
    exit 2
fi

status=0
summary=$(catbench compare "$data" --target "$target" --baseline "$baseline" \
    --format markdown -o catbench-result.json "$@") || status=$?

printf '%s\n' "$summary"
printf '%s\n' "$summary" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
if [ "$status" -eq 1 ]; then
    echo "To accept these scores, copy catbench-result.json over $baseline and commit it." >&2
fi
exit "$status"
