#!/usr/bin/env bash
# usage: jobs/scaling-study.sh OUT [SCALING_OPTION...]
# A strong scaling study with a gate, on simulated runs. Put your own job's launch in profile().
# RANKFOLD names the program; FAULT, such as slow_link:0:4, is planted in the runs of 32 ranks.
set -euo pipefail
out=${1:?usage: $0 OUT [SCALING_OPTION...]}
shift
rankfold=${RANKFOLD:-rankfold}

# profile RANKS REPEAT FOLDER
profile() {
  local faults=()
  [[ -z ${FAULT:-} || $1 != 32 ]] || faults=(--fault "$FAULT")
  "$rankfold" synth "$3" --tp 4 --pp 1 --dp $(($1 / 4)) --microbatches $((256 / $1)) --steps 4 --seed "$1$2" "${faults[@]}"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
results=()
for ranks in 4 8 16 32; do
  for repeat in 1 2 3; do
    profile "$ranks" "$repeat" "$scratch/$ranks-$repeat" >/dev/null
    results+=("$out/runs/$ranks-$repeat")
    "$rankfold" merge -d "$scratch/$ranks-$repeat" -o "${results[-1]}" --progress none >/dev/null
  done
done
"$rankfold" scaling "${results[@]}" -o "$out/study" --config "$(dirname "$0")/gate.toml" \
  --json "$out/study.json" --junit "$out/junit.xml" --markdown "$out/study.md" "$@"
