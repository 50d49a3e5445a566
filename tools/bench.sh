#!/usr/bin/env bash
# usage: tools/bench.sh [--peer COMMAND] [--work FOLDER] [BENCHMARK...]
# Builds rankfold and runs the benchmarks of docs/performance.md; --help lists them.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

install_packages python3 time otf2-tools eztrace
build_program
exec python3 -B "$root/tools/benchmarks/bench.py" "$@"
