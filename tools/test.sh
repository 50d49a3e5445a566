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

install_packages libgtest-dev python3-pytest python3-h5py python3-yaml python3-selenium zstd chromium chromium-driver
# Where promtool has no package of its own, it comes with the server.
install_packages "$(apt-cache show promtool >/dev/null 2>&1 && echo promtool || echo prometheus)"
"$root/tools/dashboards/datasette-environment.sh" "$root/build/datasette"
configure "$folder" "${options[@]}"
cmake --build "$folder" --parallel "$(nproc)"
cd "$folder"
ctest --output-on-failure --parallel "$(nproc)" "$@"
