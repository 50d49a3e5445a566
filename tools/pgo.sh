#!/usr/bin/env bash
# Builds build-pgo/rankfold with GCC's profile-guided optimisation, trained on simulated jobs.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

folder=$root/build-pgo
build_with() {
  configure "$folder" -DRANKFOLD_TESTS=OFF "-DCMAKE_CXX_FLAGS=$1"
  cmake --build "$folder" --target rankfold --parallel "$(nproc)"
}

build_with -fprofile-generate
for options in --timeline "--form=text" "--profiler=kineto"; do
  rm -rf "$folder/job"
  "$folder/rankfold" synth "$folder/job" --microbatches 16 --layers 8 --fault slow_compute:5:1.3 "$options"
  "$folder/rankfold" merge --threads 1 -d "$folder/job" >/dev/null
done
build_with "-fprofile-use -fprofile-partial-training -Wno-missing-profile"
