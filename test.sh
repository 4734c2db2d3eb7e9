#!/usr/bin/env bash
# Usage: test.sh
#
# Builds the image and runs it on both simulated samples as the platform would: no network,
# read-only input, not as root. Its metrics.json must match the expected one.
set -euo pipefail
# shellcheck source=evaluation/engine.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/evaluation/engine.sh"

case "$#:${1:-}" in
  0:) ;;
  1:-h | 1:--help) usage && exit ;;
  *) fail 2 "$(usage)" ;;
esac

# Processors may differ in a sum's last digits, so numbers are compared to 11 decimals.
comparable() {
  awk '$NF ~ /^[0-9]+\.[0-9e-]+,?$/ { $NF = sprintf("%.11f", $NF) } { print }' "$1"
}

try_sample() {
  local name=$1 sample=$2 labels=$3 work=$scratch/$1
  mkdir -p "$work/output"
  cp -R "$sample/input" "$labels" "$work"
  chmod -R a+rX "$work"
  chmod a+w "$work/output"
  run_image -v "$work/input:/input:ro" -v "$work/output:/output" \
    -v "$work/ground-truth:/opt/ml/input/data/ground_truth:ro" 2>"$work/errors" ||
    fail 1 "The image failed on the $name sample: $(cat "$work/errors")"
  [[ ! -s $work/errors ]] || fail 1 "The image wrote to standard error: $(cat "$work/errors")"
  diff <(comparable "$sample/expected/metrics.json") <(comparable "$work/output/metrics.json") ||
    fail 1 "The image's metrics.json differs from $sample/expected/metrics.json."
  echo "The simulated $name sample gives the expected metrics.json."
}

find_engine
build_image
try_sample detection "$root/test" "$root/ground-truth"
try_sample event "$root/test/event-sample" "$root/test/event-sample/ground-truth"
