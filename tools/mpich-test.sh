#!/usr/bin/env bash
# usage: tools/mpich-test.sh [CTEST_OPTION...]
# Builds against MPICH, from environment.yml, in build-mpich, and runs the tests. It needs micromamba or conda, and no root.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
RANKFOLD_PACKAGES=conda RANKFOLD_BUILD=${tools%/*}/build-mpich exec "$tools/test.sh" "$@"
