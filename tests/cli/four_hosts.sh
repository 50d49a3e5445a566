#!/usr/bin/env bash
# usage: unshare --net --mount four_hosts.sh FOLDER COMMAND...
# Runs COMMAND under mpirun on four hosts made of namespaces. Host N alone sees FOLDER/diskN, as FOLDER/input,
# and only the first sees FOLDER/output. mpirun calls this script back in place of ssh.
# $FIRST_HOST_RATE, such as 100mbit, limits what reaches the first host.
set -euo pipefail

if [[ $1 == 10.77.0.* ]]; then
  number=${1##*.}
  shift
  exec ip netns exec "host$number" unshare --mount --uts --ipc "$0" --on-host "$number" "$*"
elif [[ $1 == --on-host ]]; then
  hostname "host$2"
  mount --bind "$HOSTS_FOLDER/disk$2" "$HOSTS_FOLDER/input"
  [[ $2 == 1 || -n ${SHARES_OUTPUT:-} ]] || mount -t tmpfs -o ro none "$HOSTS_FOLDER/output"
  exec sh -c "$3"
fi

export HOSTS_FOLDER=$1
shift
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.254/24 dev switch
ip link set switch up
for number in 1 2 3 4; do
  ip netns add "host$number"
  ip link add "port$number" type veth peer name eth0 netns "host$number"
  ip link set "port$number" master switch up
  ip -n "host$number" address add "10.77.0.$number/24" dev eth0
  ip -n "host$number" link set eth0 up
  ip -n "host$number" link set lo up
done
if [[ -n ${FIRST_HOST_RATE:-} ]]; then
  tc qdisc add dev port1 root tbf rate "$FIRST_HOST_RATE" burst 64kb latency 50ms
fi
exec mpirun --allow-run-as-root --host 10.77.0.1:1,10.77.0.2:2,10.77.0.3:1,10.77.0.4:1 --bind-to none \
  --mca plm_rsh_agent "$0" --mca routed direct \
  --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 --mca btl self,vader,tcp "$@"
