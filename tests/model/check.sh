#!/usr/bin/env bash
# Checks the model with spin, and reports in TAP.
set -uo pipefail

usage() {
    echo "usage: check.sh holds|catches|deep" >&2
    exit 2
}

if ! command -v spin >/dev/null; then
    echo "spin is not installed"
    exit 77
fi
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")"/*.pml "$scratch" && cd "$scratch" || exit
count=0 failures=0

# build MODEL OPTIMIZATION MACRO...: makes the checker, or leaves none.
build() {
    local macros=("${@:3}")
    rm -f pan
    spin "${macros[@]/#/-D}" -a "$1.pml" &>log &&
        cc -w "$2" -DSAFETY -DNOFAIR -DMEMLIM=4000 -o pan pan.c &>log
}

# build_scheduler OPTIMIZATION WORKERS LANES STIMULI SURPRISES PLANTED
build_scheduler() {
    build scheduler "$1" "WORKERS=$2" "LANES=$3" "STIMULI=$4" "SURPRISES=$5" "PLANTED=$6"
}

# search [FAULT_NUMBER]: leaves the verdict in the file "log".
search() {
    [[ -x pan ]] && FAULT=${1:-0} ./pan -E -n -m100000 -w24 &>log
}

found_nothing() {
    grep -q 'errors: 0$' log && ! grep -qE 'Search not completed|depth too small|out of memory' log
}

states() {
    awk '/states, stored/ { print $1, "states" }' log
}

# report STATUS NAME
report() {
    if (($1)); then
        sed 's/^/# /' log
        ((++failures))
        echo "not ok $((++count)) - $2"
    else
        echo "ok $((++count)) - $2"
    fi
}

# holds WORKERS LANES STIMULI SURPRISES
holds() {
    build_scheduler -O1 "$@" 0 && search && found_nothing
    report $? "workers $1, lanes $2, stimuli $3, surprises $4: $(states)"
}

# finds FAULT
finds() {
    search "$(awk -v name="$1" '$2 == name { print $3 }' faults.pml)" &&
        grep -q 'assertion violated' log
    report $? "catches $1"
}

# catches WORKERS LANES STIMULI SURPRISES FAULT...
catches() {
    build_scheduler -O0 "${@:1:4}" chosen
    for fault in "${@:5}"; do
        finds "$fault"
    done
}

# small_holds MODEL
small_holds() {
    build "$1" -O0 PLANTED=0 && search && found_nothing
    report $? "$1: $(states)"
}

# small_catches MODEL FAULT...
small_catches() {
    for fault in "${@:2}"; do
        build "$1" -O0 "PLANTED=$fault"
        finds "$fault"
    done
}

case ${1:-} in
holds)
    holds 2 1 3 1
    holds 2 2 2 1
    holds 2 2 3 0
    holds 3 2 1 1
    small_holds readiness
    small_holds pulse
    ;;
catches)
    catches 2 1 3 1 LOOKS_BEFORE_ASLEEP IGNORES_POKE KEEPS_RELEASED_LANE FETCH_SKIPS_FLUSH \
        LEAVING_SKIPS_FLUSH WATCHER_SKIPS_FLUSH FLUSHES_UNLOCKED \
        WOKEN_IS_NOT_COUNTED KEEPS_LANE_FROM_WOKEN
    catches 2 2 2 1 FORGETS_FREE_LANES TIMER_SKIPS_WATCHER
    catches 2 2 3 0 WAITS_FOR_FORMER_LANE
    small_catches readiness BATCH_RESULT_IS_NOT_NOTED MARKS_AFTER_THE_BATCH WAITS_WITHOUT_COMPARING \
        CANCELS_WITHOUT_COMPARING FORGETS_THE_END
    small_catches pulse FORGETS_THREAD_BETWEEN_TURNS WAKES_WITHOUT_CHECKING STOPS_WITHOUT_CHECKING
    ;;
deep)
    holds 2 2 3 1
    holds 2 1 3 2
    holds 3 1 2 1
    holds 3 2 2 0
    catches 3 2 2 1 LOOKS_AT_FORMER_LANE
    ;;
*) usage ;;
esac
echo "1..$count"
((failures == 0))
