#!/bin/bash
# sbatch deploy/slurm.sbatch JOB [ARGUMENTS], from a checkout on a shared disk, after `make setup`.
# It starts Spark and Dask inside the allocation. Neither checks who calls it: see "Who can connect" in docs/cluster.md.
#SBATCH --job-name=straystars
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=3G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail
export PATH=$SLURM_SUBMIT_DIR/.venv/bin:$PATH
cores=$SLURM_CPUS_PER_TASK
port=$((20000 + SLURM_JOB_ID % 10000 * 2))  # two jobs may share a node
master=spark://$SLURMD_NODENAME:$port
scheduler=tcp://$SLURMD_NODENAME:$((port + 1))
log=straystars-$SLURM_JOB_ID-services.log

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
on_each_node() { exec srun --overlap --cpus-per-task="$cores" "$@"; }
{
    spark-class org.apache.spark.deploy.master.Master --host "$SLURMD_NODENAME" --port $port --webui-port 0 &
    dask scheduler --host "$SLURMD_NODENAME" --port $((port + 1)) --no-dashboard &
    on_each_node spark-class org.apache.spark.deploy.worker.Worker "$master" --cores "$cores" --webui-port 0 \
        --work-dir "${TMPDIR:-/tmp}/straystars-$SLURM_JOB_ID" &
    on_each_node dask worker "$scheduler" --nworkers "$cores" --nthreads 1 --no-dashboard &
} >"$log" 2>&1
for _ in $(seq 60); do
    (: <"/dev/tcp/$SLURMD_NODENAME/$port") 2>/dev/null && break
    sleep 1
done

"$SLURM_SUBMIT_DIR/deploy/submit" --master "$master" --total-executor-cores $((cores * SLURM_JOB_NUM_NODES)) \
    --executor-memory 2g --driver-memory 4g -- "$@" --set dask.scheduler="$scheduler"
