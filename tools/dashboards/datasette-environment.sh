#!/usr/bin/env bash
# usage: tools/dashboards/datasette-environment.sh FOLDER
# Installs Datasette from conda-forge in FOLDER, for the test that serves the canned queries. Debian has no package of it.
set -euo pipefail

if [[ -x $1/bin/datasette ]] || command -v datasette >/dev/null; then exit 0; fi
if ! command -v micromamba >/dev/null; then
  echo "Neither datasette nor micromamba is installed, so the Datasette test will be skipped" >&2
  exit 0
fi
micromamba create --quiet --yes --prefix "$1" --channel conda-forge datasette
