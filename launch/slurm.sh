#!/usr/bin/env bash
# Runs a jaxda command as a Slurm job, which goes back in the queue when it is stopped.
#
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 --time=4:00:00 \
#     launch/slurm.sh jaxda train --config job.toml
#
#SBATCH --job-name=jaxda
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@120
set -uo pipefail

if [[ $# -eq 0 || -z ${SLURM_JOB_ID:-} ]]; then
  echo "usage: sbatch [OPTION]... launch/slurm.sh COMMAND [ARGUMENT]..." >&2
  exit 2
fi

first_node=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then
  first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p) || exit
fi
export JAX_COORDINATOR_ADDRESS=$first_node:${JAX_COORDINATOR_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
# From Slurm 22.05, srun doesn't inherit this.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then
  export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
fi

binding=()
if [[ -n ${SLURM_JOB_GPUS:-} ]]; then
  export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}  # a job that can't use its GPUs fails
  binding=(--gpu-bind=none)  # NCCL must see a task's peers
fi

# shellcheck disable=SC2317,SC2329  # srun calls it
task() {
  export JAXDA_PROCESSES=$SLURM_STEP_NUM_TASKS JAXDA_PROCESS_ID=$SLURM_PROCID
  # Tasks that share a node see all its GPUs, and take their own by number.
  if ((SLURM_STEP_NUM_TASKS > SLURM_STEP_NUM_NODES)); then
    local each=${SLURM_GPUS_PER_TASK:-1}
    each=${each##*:}
    : "${JAX_LOCAL_DEVICE_IDS:=$(seq -s, $((SLURM_LOCALID * each)) $(((SLURM_LOCALID + 1) * each - 1)))}"
    export JAX_LOCAL_DEVICE_IDS
  fi
  local asked_to_stop=false status
  trap 'asked_to_stop=true' TERM
  "$@"
  status=$?
  # A signal that comes before training starts ends the processes with no word to each other.
  if $asked_to_stop && ((status != 0 && status != 2)); then
    return 75
  fi
  return "$status"
}

# If this shell ended at SIGTERM, Slurm would kill the tasks while they save.
trap : TERM
srun "${binding[@]}" --kill-on-bad-exit=0 bash -c "$(declare -f task); task \"\$@\"" task "$@"
status=$?

# Any other state means that the job was cancelled, or that Slurm is requeuing it already.
if ((status == 75)) && [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
