#!/usr/bin/env bash
# Takes launch/slurm.sh through a time limit, a pre-emption and a cancellation on a real Slurm.
#
# It needs root, jaxda on PATH, and Debian's slurmctld, slurmd, slurm-client and munge. The daemons
# run in namespaces of their own, with loopback as the only network, and end with the script.
set -euo pipefail
if [[ $$ -ne 1 ]]; then
  exec unshare --net --pid --fork --kill-child --mount-proc "$0"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, getaddrinfo tells Slurm there is no IPv4
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
trap 'tail -n 40 job.log; rm -r "$work"' EXIT

export SLURM_CONF=$work/slurm.conf JAX_PLATFORMS=cpu
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MessageTimeout=30
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
END
mkdir state spool
mungekey --keyfile munge.key
munged --key-file="$work/munge.key" --socket="$work/munge.socket" --pid-file="$work/munge.pid" \
  --log-file="$work/munge.log" --seed-file="$work/munge.seed"
slurmctld
slurmd

await() {
  for _ in {1..600}; do
    if "$@"; then return; fi
    sleep 0.5
  done
  echo "FAILED: still not true after five minutes: $*" >&2
  exit 1
}
submit() {
  sbatch --parsable --ntasks=2 --time=30 --output=job.log "$root/launch/slurm.sh" \
    jaxda train --config "$root/configs/demo.toml" --workdir run --set method.name=source_only \
    --set train.log_every=10 --set train.checkpoint_every=1000000 --set "train.steps=$1"
}
job_shows() { scontrol show job "$job" | grep -q "$1"; }
said() { (($(grep -c "$2" job.log) == $1)); }

job=$(submit 20)
await job_shows JobState=COMPLETED
echo "ok: a job of two tasks finishes"

job=$(submit 100000000)
await said 1 "Resuming from step"
scontrol update JobId="$job" TimeLimit=2
await job_shows Restarts=1
await said 1 "stopped at step"
scontrol update JobId="$job" TimeLimit=30
await said 2 "Resuming from step"
echo "ok: near its time limit, it saves, requeues itself and resumes"

sbatch --quiet --partition=high --ntasks=2 --output=/dev/null --wrap=true
await job_shows Restarts=2
await said 2 "stopped at step"
await said 3 "Resuming from step"
echo "ok: pre-empted, it saves and resumes"

scancel "$job"
await said 3 "stopped at step"
await job_shows JobState=CANCELLED
echo "ok: cancelled, it saves and stays out of the queue"

steps=$(grep -o '"step": [0-9]*' run/metrics.jsonl | cut -d' ' -f2)
diff <(echo "$steps") <(seq 10 10 "$(tail -n 1 <<<"$steps")")
echo "ok: no step is lost or repeated"
