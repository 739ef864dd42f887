#!/bin/sh
# The first process of the machines that emulated.sh starts. The kernel's command line gives it
# BERTH_BACKEND, and FILTER for some of the tests.
/bin/busybox --install -s /bin
export PATH=/bin TEST_EMULATED=1
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t proc proc /proc
ln -s /proc/self/fd /dev/fd
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
# shellcheck disable=SC3045
ulimit -n 65536

# Through a pipe, so that the tests have no terminal.
{
    /tests/conformance/berth-conformance --jobs 2 --filter "${FILTER:-*}" </dev/null
    echo "exit code $?"
} 2>&1 | cat
stty sane # waits until the console has printed all of it
reboot -f
