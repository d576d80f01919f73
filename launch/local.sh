#!/usr/bin/env bash
# Runs a jaxda command as several processes on this machine.
#
#   launch/local.sh 2 jaxda train --config job.toml
#
# On GPUs, process N takes GPU N, and the job fails if it can't. SIGTERM or Ctrl-C saves a
# checkpoint and gives status 75.
set -uo pipefail

if [[ $# -lt 2 || ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 PROCESSES COMMAND [ARGUMENT]..." >&2
  exit 2
fi
export JAXDA_PROCESSES=$1
shift

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}
port=${JAX_COORDINATOR_PORT:-$(free_port)} || exit
export JAX_COORDINATOR_ADDRESS=127.0.0.1:$port

if nvidia-smi --list-gpus >/dev/null 2>&1; then
  export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
fi

pids=()
asked_to_stop=false
# Background processes ignore Ctrl-C until they are ready for it, so it is passed on as SIGTERM.
trap 'asked_to_stop=true; kill -TERM "${pids[@]}" 2>/dev/null' TERM INT

for ((id = 0; id < JAXDA_PROCESSES; id++)); do
  JAXDA_PROCESS_ID=$id JAX_LOCAL_DEVICE_IDS=$id "$@" &
  pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
  # A signal ends `wait` early, so the status counts only once the process is gone.
  while kill -0 "$pid" 2>/dev/null; do wait "$pid"; done
  wait "$pid"
  own=$?
  ((status)) || status=$own
done

# A signal that comes before training starts ends the processes with no word to each other.
if $asked_to_stop && ((status != 0 && status != 2)); then
  exit 75
fi
exit "$status"
