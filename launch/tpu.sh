#!/usr/bin/env bash
# Runs a jaxda command on every host of a new Spot TPU slice, and gets another slice whenever it
# is pre-empted. The slice is deleted when this script ends. Run it on a machine that stays up.
#
#   TPU_NAME=jaxda ZONE=us-west4-a ACCELERATOR=v5litepod-16 RUNTIME=v2-alpha-tpuv5-lite \
#     SHARE=10.0.0.2:/work launch/tpu.sh jaxda train --config job.toml
#
# SHARE is an NFS 4.1 export that holds the config and the data. The command runs in it, detached,
# and logs to attemptN/log on each host. WAIT_HOURS, by default 24, bounds the wait for a slice.
set -euo pipefail

if [[ $# -eq 0 ]]; then
  echo "usage: $0 COMMAND [ARGUMENT]..." >&2
  exit 2
fi
for setting in TPU_NAME ZONE ACCELERATOR RUNTIME SHARE; do
  if [[ -z ${!setting:-} ]]; then
    echo "$0: set $setting, as the example at the top of this script does" >&2
    exit 2
  fi
done

mount=${MOUNT:-/mnt/jaxda}
poll=${POLL_SECONDS:-30}
scratch=$(mktemp -d)
requested=false
trap 'release; rm -r "$scratch"' EXIT
tar -C "$(dirname "$0")/.." --exclude=__pycache__ -czf "$scratch/jaxda.tar.gz" \
  pyproject.toml README.md jaxda

queued() { gcloud compute tpus queued-resources "$1" "$TPU_NAME" --zone="$ZONE" "${@:2}"; }
state() { queued describe --format='value(state.state)'; }
everywhere() {
  gcloud compute tpus tpu-vm ssh "$TPU_NAME" --zone="$ZONE" --worker=all --command="$1"
}

# It fails if the name is taken, so only a slice that this script asked for is ever deleted.
request() {
  queued create --node-id="$TPU_NAME" --accelerator-type="$ACCELERATOR" \
    --runtime-version="$RUNTIME" --spot
  requested=true
}

release() {
  if $requested; then
    queued delete --force --quiet
    requested=false
  fi
}

wait_until_active() {
  local deadline=$((SECONDS + 3600 * ${WAIT_HOURS:-24}))
  while ((SECONDS < deadline)); do
    case $(state) in
      ACTIVE) return 0 ;;
      FAILED | SUSPENDING | SUSPENDED) return 1 ;;
    esac
    sleep "$poll"
  done
  echo "$0: no slice came within ${WAIT_HOURS:-24} hours" >&2
  exit 1
}

# The images' own Python is older than jaxda needs.
install() {
  gcloud compute tpus tpu-vm scp "$scratch/jaxda.tar.gz" "$TPU_NAME:" --zone="$ZONE" --worker=all &&
    everywhere "set -e
      sudo apt-get -qq -o DPkg::Lock::Timeout=600 update
      sudo apt-get -qq -o DPkg::Lock::Timeout=600 install -y nfs-common
      sudo mkdir -p $mount
      mountpoint -q $mount || sudo mount -t nfs -o vers=4.1 $(printf %q "$SHARE") $mount
      mkdir -p source
      tar -C source -xzf jaxda.tar.gz
      python3 -m pip install --quiet --target tools uv
      tools/bin/uv venv --quiet --allow-existing --python 3.12 venv
      tools/bin/uv pip install --quiet --compile-bytecode --python venv './source[tpu,gcs,tensorboard]'"
}

# gcloud repeats a command whose connection drops, and only the first to make the folder starts
# the job. The job holds the folder's lock for as long as it lives. The caches are on the share,
# so a new slice downloads no weights again.
start() {
  local job
  job=". venv/bin/activate && cd $mount && JAX_PLATFORMS=tpu,cpu JAXDA_PROCESSES=auto \
    JAXDA_CACHE=$mount/.cache HF_HOME=$mount/.cache/huggingface \
    $(printf '%q ' "${@:2}"); echo \$? >~/$1/status"
  everywhere "if mkdir $1 2>/dev/null; then
    exec 9>$1/lock && flock 9
    setsid bash -c $(printf %q "$job") >$1/log 2>&1 </dev/null &
  fi"
}

# Returns the job's status: that of a mistake, or else the worst.
await() {
  local answers silences=0
  while ((silences < 5)) && [[ $(state) != SUSPEND* ]]; do
    if ! answers=$(everywhere "flock -n $1/lock sh -c 'cat $1/status || echo 1' || echo running"); then
      ((++silences))
    elif [[ $answers == *running* ]]; then
      silences=0
    else
      everywhere "tail -n 40 $1/log" || true
      return "$(grep -x -m1 2 <<<"$answers" || grep -v -x -m1 -e 0 -e 75 <<<"$answers" ||
        sort -n <<<"$answers" | tail -n 1)"
    fi
    sleep "$poll"
  done
  return 255
}

run() {
  local status=75
  while ((status == 75)); do
    status=0
    ((++attempts))
    { start "attempt$attempts" "$@" && await "attempt$attempts"; } || status=$?
  done
  return "$status"
}

attempts=0
failures=0
while true; do
  request
  status=0
  { wait_until_active && install && run "$@"; } || status=$?
  if ((status == 0 || status == 2)); then
    exit "$status"
  fi
  # Pre-emption is free to recur. Anything else may be a dropped connection, or may be for good.
  if [[ $(state) != SUSPEND* ]] && ((++failures == 3)); then
    exit "$status"
  fi
  echo "$0: starting again on a new slice" >&2
  release
done
