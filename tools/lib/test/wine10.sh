# shellcheck shell=bash
# The part of tools/test that builds for UCRT with Debian 13's compiler, and runs the tests under
# that release's Wine 10, on Microsoft's own ucrtbase.dll. Debian 13 lies in $builds/debian13.

DEBIAN13_PACKAGES=(wine wine64 gcc-mingw-w64-ucrt64 g++-mingw-w64-ucrt64 gcc libc6-dev meson pkgconf
    python3 curl openssl nginx redis-tools qemu-utils iproute2 procps)

# in_debian13 offline|online COMMAND...: whatever the command leaves running ends with it.
in_debian13() {
    local spaces=(--mount --pid --fork --kill-child)
    [[ $1 == online ]] || spaces+=(--net)
    unshare "${spaces[@]}" tools/lib/test/debian13.sh enter "${builds:?}" "${@:2}"
}

install_debian13() {
    local folder=$builds/debian13
    if [[ ! -d $folder ]]; then
        rm -rf "$folder.new" &&
            PATH=$PATH:/usr/sbin unshare --mount debootstrap --variant=minbase trixie "$folder.new" &&
            mv "$folder.new" "$folder" || return
    fi
    [[ $(cat "$folder/packages" 2>/dev/null) != "${DEBIAN13_PACKAGES[*]}" ]] || return 0
    # Debian's packages would start their servers.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$folder/usr/sbin/policy-rc.d" &&
        cp --dereference /etc/resolv.conf /etc/hosts "$folder/etc" &&
        in_debian13 online apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive in_debian13 online \
            apt-get install -qq -y --no-install-recommends "${DEBIAN13_PACKAGES[@]}" &&
        in_debian13 online apt-get clean &&
        echo "${DEBIAN13_PACKAGES[*]}" >"$folder/packages"
}

build_for_ucrt() {
    sed 's/-mingw32-/-mingw32ucrt-/' tools/mingw64.ini >"$builds/ucrt.ini"
    set_up_folder "$builds/ucrt" --werror "${TEST_OPTIONS[@]}" -Dbench=disabled \
        --cross-file "$builds/ucrt.ini" --cross-file "$(conda_prefix libcurl)/cross.ini" &&
        ninja -C "$builds/ucrt" --quiet -k 0 all meson-test-prereq
}

runs_on_microsofts_ucrt() {
    WINEDEBUG=-all,+loaddll under_wine10 wine "$builds/ucrt/tests/conformance/berth-backend.exe" 2>&1 |
        grep 'ucrtbase.dll.*native'
}

under_wine10() {
    in_debian13 offline tools/lib/test/debian13.sh wine "$builds" "$(conda_prefix libcurl)" "$@"
}

part_wine10() {
    if ((EUID != 0)); then
        skip "under Wine 10" "only root can enter Debian 13's folder"
        return
    fi
    check "install Debian 13" install_debian13 &&
        only_once "libcurl for Windows" need_windows_libcurl || return
    # Each part is a process, so these replace the tools for this one alone.
    # shellcheck disable=SC2317
    meson() { under_wine10 meson "$@"; }
    # shellcheck disable=SC2317
    ninja() { in_debian13 offline nice ninja "$@"; }
    check "build for UCRT" build_for_ucrt &&
        check "Wine 10 loads Microsoft's ucrtbase.dll" runs_on_microsofts_ucrt &&
        meson_tests ucrt " under Wine 10" --suite conformance "${EXAMPLE_SUITES[@]}"
}
