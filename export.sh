#!/usr/bin/env bash
# Usage: export.sh LABELS [--out DIR] [--bake] [--image-only] [--plugin FILE [--requirements FILE]]
#        export.sh --sample [--out DIR]
#
# Builds the image, has it read the labels, and writes the two files to upload: the image and the
# ground-truth tarball. LABELS is a folder, a tarball or one file, best outside this checkout.
#
#   --out DIR            where to write (default: the current folder)
#   --bake               also put the labels in the image, for a phase that takes no tarball
#   --image-only         write no ground-truth tarball, since `rarescore pack` wrote one
#   --plugin FILE        put the challenge's own readers and metrics in the image
#   --requirements FILE  also install these packages for them, as pip takes them
#   --sample             pack the simulated sample labels, to try the platform
set -euo pipefail
# shellcheck source=evaluation/engine.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/evaluation/engine.sh"

labels='' out=. bake='' sample='' image_only='' plugin='' requirements=''
while [[ $# -gt 0 ]]; do
  case $1 in
    --out)
      [[ -n ${2:-} ]] || fail 2 "--out needs a folder."
      out=$2
      shift
      ;;
    --plugin | --requirements)
      [[ -f ${2:-} ]] || fail 2 "$1 needs the path of a file."
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --bake) bake=yes ;;
    --image-only) image_only=yes ;;
    --sample) sample=--sample ;;
    -h | --help) usage && exit ;;
    -*) fail 2 "$(usage)" ;;
    *)
      [[ -z $labels ]] || fail 2 "$(usage)"
      labels=$1
      ;;
  esac
  shift
done
[[ -n $labels$sample ]] || fail 2 "Give the path of the real labels, or --sample for the simulated ones."
[[ -z $labels || -z $sample ]] || fail 2 "Give either the path of the labels or --sample, not both."
[[ -z $requirements || -n $plugin ]] || fail 2 "--requirements are those of a plug-in. Add --plugin FILE."
stage_labels "${labels:-$root/ground-truth}" "$sample"

find_engine
build_image
[[ -z $plugin ]] || add_plugin "$plugin" "$requirements"
check_labels
[[ -z $bake ]] || bake_labels

stamp=$(date -u +%Y%m%dT%H%M%SZ)
names=("rarescore-$stamp.tar.gz" "${sample:+sample-}ground-truth-$stamp.tar.gz")
save_image "$scratch/image.tar"
gzip -c "$scratch/image.tar" >"$scratch/${names[0]}"
if [[ -n $image_only ]]; then
  unset 'names[1]'
else
  # The platform refuses a tarball that it has seen before, in any phase. This makes each one new.
  echo "$stamp $RANDOM$RANDOM" >"$scratch/labels/.exported"
  (umask 077 && COPYFILE_DISABLE=1 tar -czf "$scratch/${names[1]}" -C "$scratch/labels" .)
fi

mkdir -p -- "$out"
for name in "${names[@]}"; do
  [[ ! -e $out/$name ]] || fail 2 "$out/$name exists. Run export.sh again."
done
for name in "${names[@]}"; do
  mv -- "$scratch/$name" "$out"
done
echo "Upload as the evaluation method: $out/${names[0]}"
[[ -n $image_only ]] || echo "Upload as the ground truth:      $out/${names[1]}"
[[ -z $sample ]] || echo "These labels are simulated. Never use them for a real leaderboard."
