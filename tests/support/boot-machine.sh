#!/usr/bin/env bash
# Becomes the systemd of machine.js, as pid 1 of new namespaces: boot-machine.sh EMPTY_DIR SHARED...
set -eu

[ $$ = 1 ] || { echo 'this must be pid 1 of its own namespaces' >&2 && exit 1; }
mount -t tmpfs scratch "$1"
cd "$1"
shift
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work root root
cd root

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
# Podman sets some of these, which are the network namespace's own.
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,rw proc/sys/net
mount -t sysfs -o ro sys sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for dir in dev run tmp var/tmp var/lib var/log etc/systemd usr/local/bin usr/lib/systemd/system-generators; do
	mount -t tmpfs -o mode=755 tmpfs "$dir"
done
chmod 1777 tmp var/tmp
# A container with a user namespace gets a /proc only where one with nothing covered is mounted.
mkdir -p run/host/proc
mount -t proc proc run/host/proc
for device in null zero full random urandom tty; do
	touch "dev/$device"
	mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
for dir in "$@"; do
	mkdir -p ".$dir"
	mount --bind -o ro "$dir" ".$dir"
done

# Of this machine's units it gets only the journal, so that no other service starts.
units=usr/lib/systemd/system
mount -t tmpfs tmpfs $units
cp /$units/systemd-journald.{service,socket} $units
for target in sysinit basic multi-user; do
	printf '[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\n' >$units/$target.target
done
mkdir -p etc/systemd/system
printf '[Journal]\nReadKMsg=no\nAudit=\n' >etc/systemd/journald.conf
rm -f etc/machine-id
tr -d - <proc/sys/kernel/random/uuid >etc/machine-id
ip link set lo up

pivot_root . mnt
umount --lazy /mnt
echo booting
exec setpriv --bounding-set=-sys_boot,-sys_time,-sys_module env -i container=test \
	/lib/systemd/systemd --unit=multi-user.target --log-target=journal
