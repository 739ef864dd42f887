# shellcheck shell=bash
# The parts of tools/test that run the conformance suite on another kernel, under qemu, or for another
# processor. ARCH is Debian's name for that. All that is made for it lies in $builds/guest-ARCH.

declare -A CPU=([amd64]=x86_64 [arm64]=aarch64 [i386]=i686)

# guest_apt ARCH PROGRAM ARGUMENT...: with lists of its own, so that nothing changes on this machine.
guest_apt() {
    local state=${builds:?}/guest-$1/apt
    mkdir -p "$state/lists/partial"
    "$2" -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o Dir::State::status=/dev/null \
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" "${@:3}"
}

# unpack ARCH FOLDER PACKAGE...: unless the folder is there from an earlier run.
unpack() {
    local folder=$builds/guest-$1/$2 downloads file
    [[ ! -d $folder ]] || return 0
    only_once "package lists for $1" guest_apt "$1" apt-get -qq update &&
        downloads=$(mktemp -d -p "${scratch:?}") &&
        (cd "$downloads" && guest_apt "$1" apt-get -qq download "${@:3}") || return
    for file in "$downloads"/*.deb; do
        dpkg-deb --extract "$file" "$downloads/files" || return
    done
    mv "$downloads/files" "$folder"
}

# unpack_kernel ARCH METAPACKAGE
unpack_kernel() {
    unpack "$1" "$2" "$(guest_apt "$1" apt-cache depends "$2" | sed -n 's/^ *Depends: //p')"
}

# build_for_guest ARCH
build_for_guest() {
    local cpu=${CPU[$1]} libraries
    libraries=../root/usr/lib/$("$cpu-linux-gnu-gcc" -print-multiarch)
    unpack "$1" root busybox-static libc6 libgcc-s1 liburing2 &&
        unpack "$1" liburing liburing-dev || return
    # The paths are relative to the build folder, for the reason given at describe_liburing.
    mkdir -p "$builds/guest-$1/pc"
    cat >"$builds/guest-$1/pc/liburing.pc" <<END
Name: liburing
Description: Debian's, for $1
$(grep -rh '^Version:' --include=liburing.pc "$builds/guest-$1/liburing")
Cflags: -isystem ../liburing/usr/include
Libs: $libraries/liburing.so.2
END
    cross_file "guest-$1/build" "'$cpu-linux-gnu-gcc'" "pkgconfig = 'pkg-config'" \
        '[properties]' "pkg_config_libdir = '''$builds/guest-$1/pc'''" \
        '[host_machine]' "system = 'linux'" "cpu_family = '${cpu/i686/x86}'" "cpu = '$cpu'" \
        "endian = 'little'"
    build_conformance "guest-$1/build"
}

# make_disk ARCH FILE
make_disk() {
    local files=$scratch/files
    rm -rf "$files" "$2" && cp -a "$builds/guest-$1/root" "$files" &&
        mkdir -p "$files"/{dev,proc,sys,etc} && mkdir -m 1777 "$files/tmp" &&
        printf '%s localhost\n' 127.0.0.1 ::1 >"$files/etc/hosts" &&
        ln -s busybox "$files/bin/sh" && cp tools/lib/test/guest-init.sh "$files/init" &&
        copy_conformance "guest-$1/build" "$files" &&
        PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -d "$files" "$2" 8G
}

# boot ARCH KERNEL BACKEND: prints what the guest does, and fails unless its tests passed.
boot() {
    # With ERMS the kernel copies and clears a byte at a time, which qemu is slow to emulate.
    local disk=$scratch/disk machine=(-cpu "max,erms=off") console=ttyS0
    [[ $1 != arm64 ]] || machine=(-machine virt -cpu cortex-a72) console=ttyAMA0
    make_disk "$1" "$disk" || return
    timeout --foreground 3600 "qemu-system-${CPU[$1]}" "${machine[@]}" -smp 2 -m 4G -nodefaults \
        -display none -serial stdio -no-reboot -kernel "$2" \
        -drive "file=${disk//,/,,},format=raw,if=none,id=disk,cache=unsafe" \
        -device nvme,drive=disk,serial=disk \
        -append "console=$console quiet panic=-1 root=/dev/nvme0n1 rootwait rw init=/init \
            BERTH_BACKEND=$3 FILTER=${FILTER:-}" | sed -u 's/\r$//' | tee "$scratch/console" &&
        grep -qx 'exit code 0' "$scratch/console"
}

# conformance_in_guest ARCH METAPACKAGE
conformance_in_guest() {
    once "build for a guest, $1" build_for_guest "$1" && check "fetch $2" unpack_kernel "$@" || return
    local kernel=("$builds/guest-$1/$2"/boot/vmlinuz-*) backend
    for backend in io_uring epoll; do
        boot "$1" "${kernel[0]}" $backend </dev/null &>"$scratch/output"
        tally "conformance on $backend, Linux ${kernel[0]##*/vmlinuz-}" $? "$scratch/output"
    done
}

part_kernels() {
    conformance_in_guest amd64 linux-image-cloud-amd64
    conformance_in_guest amd64 linux-image-6.12-cloud-amd64
}

part_aarch64() {
    conformance_in_guest arm64 linux-image-cloud-arm64
}

# This machine's own kernel runs it.
part_i386() {
    check "build for 32-bit x86" build_for_guest i386 || return
    local backend
    for backend in io_uring epoll; do
        LD_LIBRARY_PATH=$builds/guest-i386/root/usr/lib/i386-linux-gnu \
            conformance guest-i386/build $backend "32-bit x86"
    done
}
