#!/bin/sh
# container.sh ROOT NODE ARGUMENT...: runs Node as a rootless container does, as pid 1 in
# namespaces of its own, with ROOT as its root. To be started in a new mount namespace.
set -eu

if [ "$1" = --inside ]; then
	# /proc is still the host's.
	read -r OUTER_PID _ </proc/self/stat
	export OUTER_PID
	mount --rbind "$2" "$2"
	cd "$2"
	shift 2
	mount -t proc proc proc
	pivot_root . host
	umount --lazy /host
	exec /opt/node "$@"
fi

root=$1
mkdir -p "$root/host" "$root/opt" "$root/proc" "$root/tmp" "$root/usr"
chmod 1777 "$root/tmp"
ln -s usr/bin usr/lib usr/lib64 "$root"
touch "$root/opt/node"
cp "$0" "$root/init"
mount --bind -o ro /usr "$root/usr"
mount --bind -o ro "$2" "$root/opt/node"
shift 2
PATH=/usr/sbin:/usr/bin exec setpriv --reuid=nobody --regid=nogroup --clear-groups \
	unshare --map-root-user --pid --mount --net --uts --ipc --cgroup --kill-child \
	--time --monotonic "$CLOCK_OFFSET_S" --boottime "$CLOCK_OFFSET_S" \
	sh "$root/init" --inside "$root" "$@"
