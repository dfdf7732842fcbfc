#!/usr/bin/env bash
# one_node_cluster.sh FOLDER COMMAND...: runs the command beside a Slurm cluster of one node.
# Start it as the first process of new network, host-name and process namespaces. The daemons can then be
# reached only over that private loopback, which is why they need no authentication, and they end with it.
set -euo pipefail
folder=$1
shift
PATH=$PATH:/usr/sbin
ip link set lo up
# Slurm resolves names only for address families that have an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mkdir -p "$folder"/{state,spool}
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
END
echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf" # No plugin above uses it, and this one needs no systemd.
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
slurmd -D >"$folder/slurmd.log" 2>&1 &
for ((tries = 0; ; ++tries)); do
  sleep 0.1
  [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]] && break
  ((tries < 200)) || { tail "$folder"/*.log >&2 && exit 1; }
done
"$@"
