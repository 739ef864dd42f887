#!/usr/bin/env bash
# The two steps of wine10.sh that run in namespaces of their own, from the top of the checkout.
#   debian13.sh enter BUILDS COMMAND...        runs it in Debian 13, which sees the checkout and BUILDS
#   debian13.sh wine BUILDS UCRT COMMAND...    there, runs it with Wine up, on UCRT/ucrtbase.dll
set -euo pipefail

builds=$2
if [[ $1 == enter ]]; then
    top=$builds/debian13
    mount -t proc proc "$top/proc"
    mount --rbind /dev "$top/dev"
    for folder in /sys "$PWD" "$builds"; do
        mkdir -p "$top$folder"
        mount --bind "$folder" "$top$folder"
    done
    unset TMPDIR # it is not there, and with any value Debian's Wine 10 aborts
    # This shell stays as process 1, to reap what Wine leaves.
    PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$top" env --chdir="$PWD" "${@:3}"
else
    source tools/lib/wine.sh
    ip link set lo up
    unset WINEPREFIX WINEPATH
    export XDG_RUNTIME_DIR=/tmp # or its Wayland driver complains on a program's standard error
    wine_prepare "$builds/wine10"
    trap wine_stop EXIT
    WINEDEBUG=-all wine_boot
    dll=$WINEPREFIX/drive_c/windows/system32/ucrtbase.dll
    cmp -s "$3/ucrtbase.dll" "$dll" || cp --remove-destination "$3/ucrtbase.dll" "$dll"
    WINEDLLOVERRIDES+=";ucrtbase=n" "${@:4}"
fi
