#!/usr/bin/env bash
# Tests and times the GPU path, and writes all that it finds to one file, to send to the project.
# Usage: gpu_report.sh PYTHON REPORT [FOOTAGE...]
set -uo pipefail
python=$1 report=$2
shift 2

part() {
  printf '\n== %s\n' "$1"
  "${@:2}" || { echo "FAILED with $?"; return 1; }
}

machine() {
  uname -srm
  for file in /etc/nv_tegra_release /proc/device-tree/model; do
    [[ -r $file ]] && tr '\0' '\n' <"$file"
  done
  command -v nvpmodel >/dev/null && nvpmodel -q
  command -v nvidia-smi >/dev/null && nvidia-smi --query-gpu=name,driver_version --format=csv
  "$python" -m pip list --format freeze | grep -iE 'cupy|tensorrt|torch|onnx|numpy|opencv|sign.guard'
}

everything() {
  local status=0
  part versions machine
  part doctor "$python" -m tsr_perception doctor --device cuda || status=1
  part parity "$python" -m pytest tests/gpu --gpu -q --tb=line -rfE || status=1
  part 'time by stage, and memory' "$python" benchmarks/against_yolo.py --gpu "$@" || status=1
  return $status
}

mkdir -p "$(dirname "$report")"
everything "$@" 2>&1 | while IFS= read -r line; do echo "${line//"$HOME"/\~}"; done | tee "$report"
status=$?
echo "wrote $report" >&2
exit $status
