#!/usr/bin/env bash
# Runs generated job scripts under a real one-node Slurm. Its daemons live in network and process namespaces of
# their own, where only loopback exists, and end with this script.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1:-} != --inside ]]; then
  if ! as_root unshare --net --uts --pid --fork --mount-proc true 2>/dev/null; then
    echo "Namespaces are not allowed here, so the Slurm test is skipped" >&2
    exit 0
  fi
  build_program
  install_packages slurmctld slurmd slurm-client iproute2 hostname
  as_root unshare --net --uts --pid --fork --kill-child --mount-proc timeout 240 "$0" --inside
  exit
fi

work=$(mktemp -d)
trap 'tail -n 20 "$work"/*.log "$work"/*.out >&2' ERR
trap 'rm -rf "$work"' EXIT
cd "$work"
hostname localhost
ip link set lo up
# Slurm resolves names only if an address other than 127.0.0.1 is configured.
ip address add 127.0.0.2/8 dev lo
# Open MPI passes over loopback unless told.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,vader
export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=localhost CPUs=2 State=IDLE
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
mkdir state spool
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
until sinfo --noheader 2>/dev/null | grep -q 'idle '; do sleep 0.5; done

rankfold=$build/rankfold
profiles="$work/it's a \"job\" \$HOME"
profiled=$(sbatch --parsable --wrap "$(printf '%q ' "$rankfold" synth "$profiles" --fault slow_compute:5:1.5)")
"$rankfold" job --scheduler slurm --nodes 1 -d "$profiles" -o merged --after "$profiled" --name "a \"b\" c's" --log 'merge log.out' --submit
"$rankfold" job --scheduler slurm --launcher srun --nodes 1 --ranks-per-node 2 --probe -d probed --submit -- sleep 0.2
# Within a step of two tasks, the second alone runs commands of its own.
cat >within-step.sh <<SCRIPT
[[ \$SLURM_PROCID == 1 ]] || exit 0
$(printf '%q' "$rankfold") compare --base nowhere --new nowhere 2>within-step.log || echo "judged" >>within-step.log
$(printf '%q ' "$rankfold" merge -d "$profiles" -o within-step) >>within-step.log 2>&1
true
SCRIPT
while [[ -n $(squeue --noheader) ]]; do sleep 0.5; done

srun --mpi=none --ntasks=2 bash within-step.sh
grep -q judged within-step.log
grep -q 'slow_compute: Rank 5 ' within-step.log
grep -q 'slow_compute: Rank 5 ' 'merge log.out'
grep -q "1 process x $(nproc) thread" 'merge log.out'
"$rankfold" merge -d "$profiles" -o direct >/dev/null 2>&1
diff <("$rankfold" summary merged --json) <("$rankfold" summary direct --json)
"$rankfold" summary probed | grep -q '2 of 2 ranks, complete'
echo "slurm: passed"
