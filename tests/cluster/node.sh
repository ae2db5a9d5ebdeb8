#!/usr/bin/env bash
# A real single-node Kubernetes, and a Docker engine beside it, with no container registry. Needs root and cgroup v1.
#
#   node.sh up          start it
#   node.sh run CMD     run CMD in all of the node's namespaces (ctr, iptables)
#   node.sh down        stop it; remove its namespaces, cgroups and state
#
# TOOLS is the folder that tools.py fills, STATE a new folder, and NAME the name for the network namespace and cgroups.
# The node has its own net, mount, pid, uts, ipc and cgroup namespaces, and no link to the host.
set -euo pipefail

SELF=$(readlink -f "$0")
PKI=$STATE/pki
NODE_IP=10.77.0.1 POD_CIDR=10.78.0.0/24 SVC_CIDR=10.79.0.0/24 API_SVC_IP=10.79.0.1
CONTROLLERS=(cpu cpuacct cpuset memory devices freezer blkio pids systemd unified)

export PATH=$TOOLS/bin:$PATH KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/kubecache

log() { printf '[%3ds] %s\n' "$SECONDS" "$*" >&2; }
die() { log "error: $*"; exit 1; }

wait_for() { # what, command...
  local what=$1 deadline=$((SECONDS + 240)); shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for $what; see $STATE/log"
    sleep 0.5
  done
}

# ---- configuration -----------------------------------------------------------------------------

write_credentials() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  local signed=(-CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE)
  {
    "${new[@]}" -subj /CN=ca -keyout "$PKI/ca.key" -out "$PKI/ca.crt" -addext keyUsage=keyCertSign
    "${new[@]}" "${signed[@]}" -subj /CN=server -keyout "$PKI/server.key" -out "$PKI/server.crt" \
      -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:$API_SVC_IP,DNS:kubernetes.default.svc"
    "${new[@]}" "${signed[@]}" -subj /O=system:masters/CN=admin -keyout "$PKI/admin.key" -out "$PKI/admin.crt"
    openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/sa.key"
  } 2>"$STATE/log/openssl.log"
  cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $PKI/ca.crt}}]
users: [{name: admin, user: {client-certificate: $PKI/admin.crt, client-key: $PKI/admin.key}}]
END
  chmod 600 "$KUBECONFIG"
}

write_node_config() {
  cat >"$STATE/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true  # no CAP_SYS_RESOURCE, so the score cannot be lowered
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$(dirname "$(find "$TOOLS/conda/" -name host-local -print -quit)")"
    conf_dir = "$STATE/cni"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
END
  cat >"$STATE/cni/10-pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "$POD_CIDR"}}]}
END
  echo '{}' >"$STATE/docker.json"
  cat >"$STATE/Corefile" <<END
.:53 {
  bind $NODE_IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG test
  }
}
END
  cat >"$STATE/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
tlsCertFile: $PKI/server.crt
tlsPrivateKeyFile: $PKI/server.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
resolvConf: ""
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
volumePluginDir: /var/lib/kubelet/volume-plugins
# The disk is shared and imported images cannot be pulled again: never collect them.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# So that a pod over its disk limit is evicted in seconds.
volumeStatsAggPeriod: 5s
maxPods: 200
END
}

# ---- the node ----------------------------------------------------------------------------------

start() { local name=$1; "$@" >"$STATE/log/$name.log" 2>&1 & }

node_init() { # PID 1 of the node: when it ends, the kernel ends every other process in it.
  [[ $$ == 1 ]] || die "internal command"
  hostname node
  mount -t tmpfs tmpfs /run
  mount --bind "$STATE/var-lib" /var/lib
  mount --bind "$STATE/var-log" /var/log
  mount --bind "$STATE/var-tmp" /var/tmp
  # dockerd keeps a key there, and the host may have no such folder.
  mkdir "$STATE/etc" "$STATE/etc-work"
  mount -t overlay overlay -o "lowerdir=/etc,upperdir=$STATE/etc,workdir=$STATE/etc-work" /etc
  umount -R /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  local c
  for c in "${CONTROLLERS[@]}"; do
    mkdir "/sys/fs/cgroup/$c"
    case $c in
      unified) mount -t cgroup2 cgroup2 "/sys/fs/cgroup/$c" ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup "/sys/fs/cgroup/$c" ;;
      *) mount -t cgroup -o "$c" cgroup "/sys/fs/cgroup/$c" ;;
    esac
  done
  # kubelet would set these for the whole machine. Show it private copies instead.
  for c in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local copy=/run/sysctl/${c%=*}
    mkdir -p "$(dirname "$copy")"; echo "${c#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${c%=*}"
  done
  mount --make-rshared /

  ip link set lo up
  ip link add node0 type bridge # the kernel has no dummy device
  ip addr add $NODE_IP/24 dev node0
  ip link set node0 up
  ip route add $SVC_CIDR dev node0
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1

  export GOGC=400 # Memory is plentiful here, and processor time is not.
  start containerd --config "$STATE/containerd.toml"
  start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NODE_IP \
    --service-cluster-ip-range=$SVC_CIDR --authorization-mode=Node,RBAC --client-ca-file="$PKI/ca.crt" \
    --tls-cert-file="$PKI/server.crt" --tls-private-key-file="$PKI/server.key" \
    --kubelet-client-certificate="$PKI/admin.crt" --kubelet-client-key="$PKI/admin.key" \
    --kubelet-certificate-authority="$PKI/ca.crt" --kubelet-preferred-address-types=InternalIP \
    --service-account-key-file="$PKI/sa.key" --service-account-signing-key-file="$PKI/sa.key" \
    --service-account-issuer=https://kubernetes.default.svc --enable-priority-and-fairness=false \
    --feature-gates=WatchList=false,SizeBasedListCostEstimate=false # both need a newer etcd than 3.4.16
  wait_for containerd ctr version
  ctr -n k8s.io images import "$TOOLS/pause.tar"
  start dockerd --containerd /run/containerd/containerd.sock --host "unix://$STATE/docker.sock" \
    --iptables=false --ip-forward=false --bridge=none --config-file "$STATE/docker.json"
  wait_for "the API server" kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
    --root-ca-file="$PKI/ca.crt" --service-account-private-key-file="$PKI/sa.key" \
    --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins --feature-gates=WatchListClient=false
  start coredns -conf "$STATE/Corefile"
  start kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
  start kubelet --kubeconfig="$KUBECONFIG" --config="$STATE/kubelet.yaml" --node-ip=$NODE_IP
  wait_for "the node" kubectl get node node
  start kube-proxy --kubeconfig="$KUBECONFIG" --proxy-mode=iptables --cluster-cidr=$POD_CIDR \
    --conntrack-max-per-core=0 --oom-score-adj=0
  while :; do sleep 3600 & wait $!; done
}

make_cgroups() { # Below the caller's own, so that its limits still cover the cluster.
  local c parent
  for c in "${CONTROLLERS[@]}"; do
    case $c in unified) parent= ;; systemd) parent=name=systemd ;; *) parent=$c ;; esac
    parent=/sys/fs/cgroup/$c$(awk -F: -v c="$parent" '$2 == c {print $3}' /proc/self/cgroup)
    mkdir "$parent/$NAME"
    echo "$parent/$NAME" >>"$STATE/cgroups"
    if [[ $c == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$NAME/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$NAME/cpuset.mems"
    fi
  done
}

join_cgroups() { local dir; while read -r dir; do echo "$BASHPID" >"$dir/cgroup.procs"; done <"$STATE/cgroups"; }

init_pid() { # The node's PID 1 as the host sees it, checked against PID reuse.
  local pid
  pid=$(pgrep -P "$(cat "$STATE/pid" 2>/dev/null)" 2>/dev/null) &&
    [[ /proc/$pid/ns/net -ef /run/netns/$NAME ]] && echo "$pid"
}

in_net() { nsenter --net="/run/netns/$NAME" env -u{http,https,all}_proxy -u{HTTP,HTTPS,ALL}_PROXY "$@"; }

node_ready() {
  [[ $(in_net kubectl get node node -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]] &&
    in_net kubectl get serviceaccount default && docker --host "unix://$STATE/docker.sock" version
}

up() {
  [[ ! -e $STATE && ! -e /run/netns/$NAME ]] || die "already up; run '$0 down' first"
  log "starting"
  mkdir -p "$STATE"/{log,cni,var-lib,var-log,var-tmp}; mkdir -m 700 "$PKI"
  write_credentials; write_node_config; make_cgroups
  ip netns add "$NAME"
  (
    join_cgroups
    exec env -i PATH="$PATH" HOME="$STATE" TOOLS="$TOOLS" STATE="$STATE" NAME="$NAME" nsenter --net="/run/netns/$NAME" \
      unshare --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc "$SELF" _init
  ) </dev/null >"$STATE/log/init.log" 2>&1 &
  echo $! >"$STATE/pid"
  wait_for "a ready node" node_ready
  log "ready"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

down() {
  [[ -d $STATE ]] || return 0
  local pid dir
  if pid=$(init_pid); then
    kill -KILL "$pid"
    wait_for "the node to stop" test ! -e "/proc/$pid"
  fi
  if [[ -e $STATE/cgroups ]]; then
    while read -r dir; do wait_for "$dir to empty" remove_cgroup "$dir"; done <"$STATE/cgroups"
  fi
  [[ ! -e /run/netns/$NAME ]] || ip netns delete "$NAME"
  rm -rf --one-file-system "$STATE"
  log "down"
}

case ${1:-} in
  up) up ;;
  down) down ;;
  run) shift; pid=$(init_pid) || die "not up"; join_cgroups; exec nsenter -t "$pid" -m -n -p -u -i -C --wdns=/ "$@" ;;
  _init) node_init ;;
  *) sed -n '2,9s/^# \?//p' "$SELF"; exit 2 ;;
esac
