#!/usr/bin/env bash
# Usage: isolate.sh DIR ADDRESS/BITS SERVICE_RANGE COMMAND...
#
# Runs a command where a kubelet cannot touch the machine: in namespaces and cgroups of its own,
# with no route out, and with nothing of the machine writable but DIR. Everything ends with it.
set -euo pipefail
dir=$1 address=$2 services=$3

# Prints the controllers and the mount point of each cgroup v1 hierarchy, and our path in it.
hierarchies() {
  while IFS=: read -r _ controllers path; do
    [[ -z $controllers ]] || echo "$controllers /sys/fs/cgroup/${controllers#name=} ${path%/}"
  done </proc/self/cgroup
}

if (($$ != 1)); then
  if [[ ! -d /sys/fs/cgroup/memory ]]; then
    echo "the node needs cgroup v1: boot with systemd.unified_cgroup_hierarchy=0" >&2
    exit 1
  fi
  cgroups=()
  stop() {
    # A parent that dies signals once for each of its threads, and takes our output with it.
    trap '' INT TERM PIPE
    set +e
    jobs -p | xargs -r kill -KILL 2>/dev/null
    for cgroup in "${cgroups[@]}"; do
      # A cgroup is busy until the last of its processes has gone.
      for _ in {1..100}; do
        find "$cgroup" -depth -type d -delete 2>/dev/null
        [[ -d $cgroup ]] || continue 2
        sleep 0.1
      done
      echo "could not remove $cgroup" >&2
    done
  }
  trap stop EXIT
  trap 'stop; exit 1' INT TERM
  while read -r controllers mount path; do
    cgroup=$mount$path/${dir##*/}
    mkdir "$cgroup"
    cgroups+=("$cgroup")
    if [[ $controllers == cpuset ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$mount$path/$file" >"$cgroup/$file"; done
    fi
  done < <(hierarchies)
  (
    for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    exec unshare --net --mount --pid --uts --ipc --cgroup --propagation private --mount-proc --kill-child bash "$0" "$@"
  ) &
  wait $!
  exit
fi

mkdir -p "$dir"/{lib,log,tmp,sysctl}
# This is first because mount keeps notes in /run.
mount --no-mtab -t tmpfs tmpfs /run
mount --bind "$dir" "$dir"
mount --bind "$dir/lib" /var/lib
mount --bind "$dir/log" /var/log
mount --bind "$dir/tmp" /var/tmp
mount -t tmpfs tmpfs /dev/shm
mount --bind /dev/null /dev/kmsg

# Mounted afresh, these show the new namespaces.
umount --recursive /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r controllers mount _; do
  mkdir "$mount"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$mount"
done < <(hierarchies)

# Only the settings under net belong to a namespace. The kubelet insists on writing some others, and gets copies.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
  cat "/proc/sys/$setting" >"$dir/sysctl/${setting##*/}"
  mount --bind "$dir/sysctl/${setting##*/}" "/proc/sys/$setting"
done

mount -o remount,bind,ro /
mount --make-rshared /

ip link set lo up
# Without an address of its own, a bridge takes that of a pod, and changes it when the pod goes.
ip link add node0 address 02:00:00:00:00:01 type bridge
ip address add "$address" dev node0
ip link set node0 up
ip route add "$services" dev node0

# The shell stays, as the process 1 that reaps containerd's shims.
TMPDIR=$dir/tmp "${@:4}" &
wait $!
