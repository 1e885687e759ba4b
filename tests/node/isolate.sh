#!/usr/bin/env bash
# Process 1 of a node's namespaces. It shuts the machine out, and runs a command.
# When it ends, the kernel ends every other process, and drops the mounts and the network.
# Usage: isolate.sh STATE_FOLDER NODE_ADDRESS SERVICE_RANGE COMMAND...
set -euo pipefail

state=$1 address=$2 services=$3
shift 3
if (($$ != 1)); then
  echo "isolate.sh: this is not a new process namespace" >&2
  exit 1
fi

mount --no-mtab -t proc proc /proc
# Root here is the machine's root, and the kubelet would set its kernel's parameters. Only those of
# the network belong to the namespace, so that folder keeps a mount of its own.
mount --no-mtab --bind /proc/sys /proc/sys
mount --no-mtab --bind /proc/sys/net /proc/sys/net
# The kubelet and containerd have paths below these three that no flag moves.
mount --no-mtab -t tmpfs tmpfs /run
mount --no-mtab -t tmpfs tmpfs /var/log
mount --no-mtab --bind "$state" /var/lib
mkdir -m 1777 /var/lib/tmp

mapfile -t points < <(findmnt --list --noheadings --output TARGET)
for point in "${points[@]}"; do
  case $point in
    /proc/sys) ;;
    /dev | /dev/* | /proc | /proc/* | /run | /run/* | /var/log | /var/log/* | /var/lib | /var/lib/*) continue ;;
  esac
  # One that another mount hides cannot be reached.
  if mountpoint --quiet "$point"; then
    mount --no-mtab -o remount,bind,ro "$point"
  fi
done
# The kubelet's volumes must show in the containers.
mount --no-mtab --make-rshared /

busybox hostname node
busybox ip link set lo up
busybox ip link add node type bridge
busybox ip address add "$address/32" dev node
busybox ip link set node up
busybox ip route add "$services" dev node
echo 1 >/proc/sys/net/ipv4/ip_forward

TMPDIR=/var/lib/tmp "$@" </dev/null &
# Standard input closes when the process outside has gone, however it was ended.
cat <&0 >/dev/null &
wait -n
