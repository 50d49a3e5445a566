# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(g++ cmake ninja-build libopenmpi-dev openmpi-bin libtbb-dev libsqlite3-dev libcli11-dev libfmt-dev
  libsimdjson-dev nlohmann-json3-dev libarchive-dev zlib1g-dev libcsv-dev libutfcpp-dev libhdf5-dev
  libboost-dev libhwloc-dev pkg-config node-d3 libotf2-trace-dev libprotozero-dev)

# Open MPI refuses root and more processes than cores unless told otherwise; containers need both.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian or Ubuntu; assuming that these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -1) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1 generator=(-G Ninja)
  shift
  install_packages "${build_packages[@]}"
  [[ ! -f $folder/CMakeCache.txt ]] || generator=()
  cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

build_program() {
  configure "$root/build"
  cmake --build "$root/build" --target rankfold --parallel "$(nproc)" >&2
}
