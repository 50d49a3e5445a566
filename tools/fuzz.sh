#!/usr/bin/env bash
# usage: tools/fuzz.sh [SECONDS]
# Fuzzes the readers with libFuzzer, from the corpus in tests/fuzz. Findings land in build-fuzz.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

folder=$root/build-fuzz
install_packages clang libclang-rt-dev libgtest-dev
configure "$folder" -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
  "-DCMAKE_CXX_FLAGS_DEBUG=-O1 -gline-tables-only" "-DRANKFOLD_SANITIZE=fuzzer-no-link,address,undefined"
cmake --build "$folder" --target readers_fuzz
mkdir -p "$folder/corpus"
"$folder/readers_fuzz" -max_total_time="${1:-600}" -timeout=20 -artifact_prefix="$folder/" \
  "$folder/corpus" "$root/tests/fuzz/corpus"
