#!/usr/bin/env bash
# A job array that outlasts its time limit:  scripts/with-slurm benchmarks/slurm.sh [REPLICATIONS]
# Fails unless a job was requeued, every cell is done, and a cell repeats outside the cluster.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

cat > plan.yaml <<PLAN
seed: 2026
model: mixture2p
grid: {n_subjects: 5, n_trials: [20, 40]}
replications: ${1:-1500}
sampler: {chains: 2, draws: 300, min_ess: 100}
cluster: {jobs: 2, time: 2min}
PLAN
run="a rün"
bmmtools run plan.yaml --out "$run"
while [[ -n $(squeue --noheader) ]]; do
    sleep 5
done
grep --no-filename -E 'Running|Requeued|Ran [0-9,]+ cell|Error' "$run"/jobs/*_log.*
grep --quiet Requeued "$run"/jobs/*_log.out
bmmtools status "$run" | grep -E ': ([0-9,]+) of \1 cells done'
bmmtools replay "$run" --out replay --where n_trials=40 --where replication=2 | grep 'the same'
