# shellcheck shell=bash
# A one-node Slurm and an S3 server, both on loopback, for the tests marked `services`. As root:
#
#   source .ci/services.sh
#   trap services_stop EXIT
#   services_install
#   services_start
#   pytest -m services

SEAWEEDFS=${SEAWEEDFS:-${XDG_CACHE_HOME:-$HOME/.cache}/longrun-bandits-ci/seaweedfs}

services_install() {
    if ! command -v slurmctld >/dev/null || ! command -v munged >/dev/null; then
        apt-get update -qq &&
            DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurm-wlm munge ||
            return
    fi
    [ -x "$SEAWEEDFS/bin/weed" ] || micromamba create -y -q -p "$SEAWEEDFS" -c conda-forge seaweedfs
}

services_start() {
    # Short and readable by all, as munge and Unix sockets require.
    SERVICES=$(mktemp -d /tmp/longrun-services.XXXXXX) && chmod 755 "$SERVICES" || return
    SERVICE_PIDS=()
    read -ra SERVICE_PORTS < <(python3 -c '
import socket
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(10)]
print(*(listener.getsockname()[1] for listener in listeners))')
    _start_s3 && _start_slurm && _await "Slurm" _slurm_is_idle && _await "the S3 server" _s3_answers
}

services_stop() {
    [ -n "${SERVICES:-}" ] || return 0
    # This reaches only the Slurm that was started here.
    [ ! -f "$SERVICES/slurm.conf" ] || SLURM_CONF=$SERVICES/slurm.conf timeout 10 scancel --partition=main || true
    kill -KILL "${SERVICE_PIDS[@]}" 2>/dev/null || true
    wait "${SERVICE_PIDS[@]}" 2>/dev/null || true
    rm -rf "$SERVICES"
    unset SERVICES SLURM_CONF LONGRUN_TEST_SLURM LONGRUN_TEST_S3
}

_serve() {
    "$@" </dev/null >>"$SERVICES/$(basename "$1").log" 2>&1 &
    SERVICE_PIDS+=($!)
}

_await() {
    local what=$1
    shift
    for _ in $(seq 120); do
        "$@" 2>/dev/null && return
        sleep 0.5
    done
    echo "$what did not start." >&2
    tail -n 20 "$SERVICES"/*.log >&2
    return 1
}

_slurm_is_idle() { [ "$(sinfo --noheader --format=%t)" = idle ]; }
_s3_answers() { : <"/dev/tcp/127.0.0.1/${SERVICE_PORTS[0]}"; }

_start_s3() {
    local port=("${SERVICE_PORTS[@]}")
    mkdir "$SERVICES/s3"
    cat >"$SERVICES/s3.json" <<JSON
{"identities": [{"name": "tests", "actions": ["Admin", "Read", "Write", "List"],
                 "credentials": [{"accessKey": "test-access-key", "secretKey": "test-secret-key"}]}]}
JSON
    _serve "$SEAWEEDFS/bin/weed" server -dir="$SERVICES/s3" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
        -s3 -s3.port="${port[0]}" -s3.port.grpc="${port[1]}" -s3.port.iceberg=0 \
        -s3.config="$SERVICES/s3.json" -s3.localSocket="$SERVICES/s3.sock" \
        -master.port="${port[2]}" -master.port.grpc="${port[3]}" -master.peers=none \
        -master.telemetry=false -master.volumeSizeLimitMB=64 \
        -volume.port="${port[4]}" -volume.port.grpc="${port[5]}" -volume.max=40 \
        -filer.port="${port[6]}" -filer.port.grpc="${port[7]}" -filer.localSocket="$SERVICES/filer.sock"
    export LONGRUN_TEST_S3=http://127.0.0.1:${port[0]}
}

_start_slurm() {
    local host
    host=$(hostname -s)
    # Slurm listens on the address of the host's name.
    if [[ $(getent ahostsv4 "$host") != "127.0.0.1 "* ]]; then
        echo "Slurm stays on loopback only if $host resolves to 127.0.0.1." >&2
        return 1
    fi
    mkdir "$SERVICES/state" "$SERVICES/spool"
    cat >"$SERVICES/slurm.conf" <<CONF
ClusterName=longrun
SlurmUser=root
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${SERVICE_PORTS[8]}
SlurmdPort=${SERVICE_PORTS[9]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$SERVICES/munge.sock
StateSaveLocation=$SERVICES/state
SlurmdSpoolDir=$SERVICES/spool
SlurmctldPidFile=$SERVICES/slurmctld.pid
SlurmdPidFile=$SERVICES/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ReturnToService=2
# More CPUs than the machine may have, so that tests that run together do not queue.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
# Takes jobs and never runs them.
PartitionName=stuck Nodes=ALL State=DOWN
# Takes longer jobs too, and leaves them pending.
PartitionName=brief Nodes=ALL State=UP MaxTime=5
CONF
    export SLURM_CONF=$SERVICES/slurm.conf LONGRUN_TEST_SLURM=1
    mungekey --create --keyfile="$SERVICES/munge.key" || return
    _serve munged --foreground --key-file="$SERVICES/munge.key" --socket="$SERVICES/munge.sock" \
        --pid-file="$SERVICES/munged.pid" --seed-file="$SERVICES/munge.seed"
    _await "munge" test -S "$SERVICES/munge.sock" || return
    _serve slurmctld -D
    _serve slurmd -D
}
