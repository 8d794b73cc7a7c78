#!/usr/bin/env bash
# Usage: prove-on-gpu.sh BUILT OUT [SELECT]...
# Smoke-tests each wheel of a build job's latest attempt. BUILT has a numbered folder for each attempt.
set -euo pipefail
shopt -s nullglob
built=$1 out=$2
shift 2

latest=0
for folder in "$built"/*; do
  attempt=${folder##*/}
  if [[ $attempt =~ ^[1-9][0-9]*$ ]] && ((attempt > latest)); then latest=$attempt; fi
done

status=0 number=0
for wheel in "$built/$latest"/*.whl; do
  wheelkiln smoke "$wheel" "$@" --out "$out/$((++number))" || status=$?
done
if ((number == 0)); then echo "The build job left no wheel to prove."; fi
exit "$status"
