#!/bin/bash
# usage: sbatch jobs/merge.sbatch PROFILE_DIR OUTPUT_DIR
# One process for each node, with a thread on each of its cores.
#SBATCH --job-name=rankfold
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:15:00
set -euo pipefail

mpirun --map-by ppr:1:node --bind-to none rankfold merge -d "$1" -o "$2" --timings
