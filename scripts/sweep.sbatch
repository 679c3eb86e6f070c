#!/bin/bash
# One shard of a sweep for each task of a Slurm job array; docs/clusters.md has the details.
#SBATCH --job-name=mmtune
#SBATCH --requeue
set -euo pipefail

if [[ $# -lt 2 || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "usage: sbatch --array=1-N [--gpus=1] sweep.sbatch FOLDER PROBLEM... [options of mmtune sweep]" >&2
    exit 2
fi
if [[ -z ${SHARDS:-} && ($SLURM_ARRAY_TASK_MIN -ne 1 || $SLURM_ARRAY_TASK_MAX -ne $SLURM_ARRAY_TASK_COUNT) ]]; then
    echo "sweep.sbatch: give --array=1-N, or set SHARDS=N to run only some of N shards" >&2
    exit 2
fi
shards=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
folder=$1
shift

mkdir -p -- "$folder"
exec "${MMTUNE:-mmtune}" sweep --shard "$SLURM_ARRAY_TASK_ID/$shards" \
    -o "$folder/shard-$SLURM_ARRAY_TASK_ID-of-$shards.json" "$@"
