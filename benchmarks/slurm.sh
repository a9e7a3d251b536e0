#!/usr/bin/env bash
# Run a sweep on a real one-node SLURM, requeue jobs in mid-training, and compare with a serial run.
#
#     sudo PATH="$PATH" benchmarks/slurm.sh
#
# It needs Debian's slurm-wlm, munge and iproute2, and `umg` on the PATH. The cluster lives in
# namespaces of its own, whose only network is loopback, and it ends with the script.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0"
fi
ip link set lo up
# glibc resolves no name while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
work=$(mktemp -d)
cd "$work"
mkdir state spool
export SLURM_CONF=$work/slurm.conf OMP_NUM_THREADS=1

cat >slurm.conf <<EOF
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=3
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES
EOF
mungekey --keyfile munge.key
munged --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --log-file "$work/munge.log" --seed-file "$work/munge.seed"
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &

fail() {
    echo "$1: see $work." >&2
    exit 1
}

wait_for() {
    for _ in $(seq 3000); do
        eval "$1" 2>/dev/null && return
        sleep 0.2
    done
    fail "This never came true: $1"
}

sweep=(
    umg train -m 'fold=range(3)' logger=csv generator=none "cache_dir=$work/cache"
    data.subjects=10 data.spoofs_per_material=8 'data.materials=[gelatin,silicone,wood_glue]'
    detector.backbone=test_resnet detector.pretrained=false detector.batch_size=8 detector.steps=900
)
wait_for 'sinfo --noheader --format=%t | grep -qx idle'
"${sweep[@]}" output_dir=cluster hydra/launcher=slurm hydra.launcher.gpus_per_node=null \
    hydra.launcher.cpus_per_task=1 hydra.launcher.mem_gb=4 >table.txt 2>sweep.log &
launcher=$!

# The controller numbers jobs from 1, so the sweep is the array 1_0, 1_1 and 1_2.
training() { grep -q 'Training the detector' cluster/launches/*/.submitit/"$1"/*.err && sleep 2; }
wait_for 'training 1_0'
echo "Pre-empting job 1_0."
scontrol requeue 1_0
wait_for 'training 1_2'
echo "Warning job 1_2 of its time limit."
scancel --signal=USR2 1_2
wait $launcher || fail "The sweep failed"
grep -v '^submitit' table.txt # without accounting, submitit complains of sacct

"${sweep[@]}" output_dir=serial >/dev/null 2>serial.log || fail "The serial sweep failed"
for fold in gelatin silicone wood_glue; do
    cmp {cluster,serial}/optical-$fold/scores.csv || fail "The scores of $fold differ"
done
for fold in gelatin wood_glue; do
    grep -h Resuming cluster/optical-$fold/train.log || fail "$fold was not resumed from a checkpoint"
done
grep -q 'Weighted mean' table.txt || fail "The sweep printed no table"
echo "$(sinfo --version): two jobs were requeued, and all three gave the serial scores."
rm -r "$work"
