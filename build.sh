#!/usr/bin/env bash
# Usage: build.sh [--bake LABELS]
#
# Builds the evaluation image with Docker, Podman or Buildah. It holds no labels, unless --bake
# gives a folder, tarball or file to put in it. docs/reference/container.md lists the variables it reads.
set -euo pipefail
# shellcheck source=evaluation/engine.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/evaluation/engine.sh"

case "$#:${1:-}" in
  0:) ;;
  2:--bake) stage_labels "$2" ;;
  1:-h | 1:--help) usage && exit ;;
  *) fail 2 "$(usage)" ;;
esac
find_engine
build_image
if [[ $# -gt 0 ]]; then
  check_labels
  bake_labels
  echo "Built $image with the labels of $2 in it. Keep this image private."
else
  echo "Built $image. It holds no labels."
fi
