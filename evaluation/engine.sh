# shellcheck shell=bash
# What build.sh, test.sh and export.sh share: one way to drive Docker, Podman or Buildah.
#
#   RARESCORE_ENGINE  docker, podman or buildah (default: the first that works)
#   RARESCORE_IMAGE   the image's name (default: rarescore)
#   BASE_IMAGE        an image with Python 3.11 or later (default: the Dockerfile's)

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
image=${RARESCORE_IMAGE:-rarescore}
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" 2>/dev/null || true; rm -rf "$scratch"' EXIT

fail() {
  echo "$2" >&2
  exit "$1"
}

usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

engines() {
  PYTHONPATH=$root/evaluation python3 -B -m rarescore.organiser.engines "$@"
}

find_engine() {
  python3 -c 'import tomllib' 2>/dev/null || fail 2 "These scripts need python3, 3.11 or later. Install it."
  engine=$(engines) || exit
}

# Copy labels (a folder, a tarball or one file) to $scratch/labels, readable by the image's user.
stage_labels() {
  local given=$1 staged=$scratch/labels sample file
  [[ -e $given ]] || fail 2 "$given: there is no such file or folder. Give the path of the labels."
  [[ $given == /* ]] || given=$PWD/$given
  mkdir "$staged"
  if [[ -d $given ]]; then
    cp -RL "$given/." "$staged"
  elif [[ $given == *.tar.gz || $given == *.tgz ]]; then
    tar -xzf - -C "$staged" <"$given" || fail 3 "$given: this is no readable tarball. Pack it again."
  elif [[ -e $(dirname "$given")/challenge.toml ]]; then
    fail 2 "$given: there is a challenge.toml beside it. Give the folder, so that its settings come too."
  else
    cp -L "$given" "$staged"
  fi
  chmod -R a+rX,u+w "$staged"
  [[ ${2:-} != --sample ]] || return 0
  for sample in "$root"/ground-truth/*/val_metadata.json "$root"/test/event-sample/ground-truth/*.json; do
    while IFS= read -r -d '' file; do
      if cmp -s "$sample" "$file"; then
        fail 2 "$1: this holds the simulated sample labels. Give the real ones, or say --sample on purpose."
      fi
    done < <(find "$staged" -type f -print0)
  done
}

build() {
  local flags=(--platform linux/amd64 --tag "$image")
  if [[ $engine == docker ]]; then
    # With an attestation the saved image is an index, not the single image that the platform takes.
    export BUILDX_NO_DEFAULT_ATTESTATIONS=1
  else
    flags+=(--format docker --layers)
  fi
  if [[ $engine != docker && ${BUILDAH_ISOLATION:-} == chroot ]]; then
    flags+=(--ulimit nofile=1024:1024 --ulimit nproc=1024:1024)
  fi
  "$engine" build "${flags[@]}" ${BASE_IMAGE:+--build-arg "BASE_IMAGE=$BASE_IMAGE"} "$@"
}

build_image() {
  build "$root"
}

# add_plugin FILE [REQUIREMENTS]: a layer with the file, and an entry point that names it.
# Its packages must fit those that the image has locked.
add_plugin() {
  local context=$scratch/plugin python=/opt/app/venv/bin/python
  mkdir "$context"
  install -m 644 -- "$1" "$context/plugin.py"
  echo "FROM $image" >"$context/Dockerfile"
  if [[ -n ${2:-} ]]; then
    install -m 644 -- "$2" "$context/requirements.txt"
    cat >>"$context/Dockerfile" <<EOF
COPY requirements.txt /opt/app/
USER 0:0
RUN umask 022 && $python -m ensurepip && $python -m pip freeze >/tmp/locked.txt \\
    && $python -m pip install --no-cache-dir --disable-pip-version-check \\
        -r /opt/app/requirements.txt -c /tmp/locked.txt \\
    && $python -m pip uninstall --yes --quiet pip && rm /tmp/locked.txt
USER 1000:1000
EOF
  fi
  cat >>"$context/Dockerfile" <<EOF
COPY plugin.py /opt/app/
ENTRYPOINT ["$python", "-I", "-m", "rarescore", "evaluate", "--plugin", "/opt/app/plugin.py"]
EOF
  BASE_IMAGE='' build "$context"
}

# Add the staged labels as a last layer, from outside the checkout.
bake_labels() {
  mkdir "$scratch/context"
  cp -R "$scratch/labels" "$scratch/context/labels"
  printf 'FROM %s\nCOPY labels /opt/app/ground-truth\n' "$image" >"$scratch/context/Dockerfile"
  BASE_IMAGE='' build "$scratch/context"
}

# run_image [-v HOST:PATH[:ro]]... [-- ARGUMENT...]: the entry point, as its user, with no network.
run_image() {
  engines "$engine" "$image" "$@"
}

# Have the image read the staged labels, and show any fault in full.
check_labels() {
  run_image -v "$scratch/labels:/opt/ml/input/data/ground_truth:ro" -- --check-labels || exit 3
}

save_image() {
  if [[ $engine == buildah ]]; then
    buildah push --quiet "$image" "docker-archive:$1:$image"
  else
    "$engine" save --output "$1" "$image"
  fi
}
