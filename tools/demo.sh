#!/usr/bin/env bash
# usage: tools/demo.sh [PROFILE_DIR]
# Builds rankfold and merges PROFILE_DIR, or else a simulated job, under mpirun into build/demo.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

build_program
rankfold=$build/rankfold
demo=$build/demo
profiles=${1:-$demo/profiles}

if (($# == 0)); then
  rm -rf "$profiles"
  "$rankfold" synth "$profiles" --tp 4 --pp 4 --dp 4 --steps 4 --timeline --fault slow_compute:21:1.3 --clock-offset-ms 2000
  echo
fi
mpirun -np 2 --bind-to none "$rankfold" merge -d "$profiles" -o "$demo" --report
