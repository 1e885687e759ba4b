#!/usr/bin/env bash
# Makes the two images that the node needs besides pgwarden's, since it can pull none.
# Usage: images.sh OUTPUT_FOLDER BUSYBOX POSTGRES PATRONI    The last three are the installed programs.
set -euo pipefail

output=$1 busybox=$2 postgres=${3%/bin/*} patroni=${4%/bin/*}
pack=$(dirname "$0")/../../scripts/pack-image
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

install -D "$busybox" "$root/bin/busybox"
for name in sh sleep cat chmod; do
  ln -s busybox "$root/bin/$name"
done
"$pack" "$output/pause.tar" localhost/pause:1 "$root" "$(uname -m)" \
  '{"User":"65535","Entrypoint":["/bin/sleep","2147483647"]}'

# What docs/managed.md asks of an image, with Spilo's ids. conda's programs work only at the path
# where they were installed, and take the C library from the machine.
libc=$(ldd "$postgres/bin/postgres" | awk '$1 == "libc.so.6" { print $3 }')
loader=$(ldd "$postgres/bin/postgres" | awk '$1 ~ /^\/.*ld-linux/ { print $1 }')
cp --parents --dereference "$loader" "${libc%/*}"/lib{c,dl,m,pthread,resolv,rt,util}.so.? "$root"
# Debian's busybox has no cksum.
install "$(type -P cksum)" "$root/bin/"
ldd "$root/bin/cksum" | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory "$root"
tar --create --directory / --exclude include --exclude doc --exclude '*.a' \
  "${postgres#/}" "${patroni#/}" usr/lib/locale/C.utf8 | tar --extract --directory "$root"
mkdir -p "$root/usr/lib/postgresql" "$root/etc"
ln -s "$postgres" "$root/usr/lib/postgresql/18"
echo 'postgres:x:101:103::/home/postgres:/bin/sh' >"$root/etc/passwd"
"$pack" "$output/postgres.tar" localhost/postgres:18 "$root" "$(uname -m)" \
  "{\"Env\":[\"PATH=$patroni/bin:/bin\"]}"
