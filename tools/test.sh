#!/usr/bin/env bash
# usage: tools/test.sh [--sanitize] [CTEST_OPTION...]
# Builds everything and runs the tests; with --sanitize, under ASan and UBSan in build-sanitize.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

folder=$root/build
options=(-DRANKFOLD_TESTS=ON "-DRANKFOLD_WERROR=${CI:-OFF}")
if [[ ${1:-} == --sanitize ]]; then
  shift
  folder=$root/build-sanitize
  options+=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_CXX_FLAGS_DEBUG=-g1 -D_GLIBCXX_ASSERTIONS"
    "-DRANKFOLD_SANITIZE=address,undefined")
fi

install_packages libgtest-dev python3-pytest zstd
configure "$folder" "${options[@]}"
cmake --build "$folder" --parallel "$(nproc)"
cd "$folder"
ctest --output-on-failure --parallel "$(nproc)" "$@"
