#!/usr/bin/env bash
# Clones the last commit, builds it as the README says, installs it, removes the clone, and merges every format.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "file://$root" clone
clone/tools/demo.sh | grep 'slow_compute: Rank 21 '
cmake --install clone/build --prefix usr >/dev/null
rm -rf clone
/usr/bin/python3 -B "$root/tests/cli/every_format.py" usr/bin/rankfold "$work"
