#!/bin/bash
# Usage: unshare --mount as-user.sh UID FOLDER... -- COMMAND...
# Runs a command as an unprivileged user. The folders may lie under a private home: in this mount
# namespace, that home is replaced by an open one which holds nothing else.
set -eu

uid=$1
shift
folders=()
declare -A handles
while [ "$1" != -- ]; do
	exec {handle}<"$1"
	folders+=("$1")
	handles[$1]=$handle
	shift
done
shift

for folder in "${folders[@]}"; do
	above=$folder
	while above=${above%/*} && [ -n "$above" ]; do
		if [ -d "$above" ] && [[ $(stat -L -c %A "$above") != *[xt] ]]; then
			mount -t tmpfs -o mode=755 tmpfs "$above"
		fi
	done
done
for folder in "${folders[@]}"; do
	handle=${handles[$folder]}
	if [ ! -d "$folder" ]; then
		(umask 022 && mkdir -p "$folder")
		mount --no-canonicalize --rbind "/proc/self/fd/$handle" "$folder"
	fi
	exec {handle}<&-
done
exec setpriv --reuid "$uid" --regid "$uid" --clear-groups --pdeathsig keep "$@"
