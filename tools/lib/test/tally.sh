# shellcheck shell=bash
# Steps and their results. reports/tally.py prints and counts them, in a ledger that parts share.

step_began=$SECONDS

# add_result KIND NAME OPTION...: a result that cannot be counted ends the run.
add_result() {
    reports tally "$1" "--ledger=${shared:?}/ledger" "--name=$2" \
        "--seconds=$((SECONDS - step_began))" "${@:3}" || exit
    step_began=$SECONDS
}

# record NAME EXIT_CODE
record() {
    add_result check "$1" "--code=$2"
}

# skip NAME REASON
skip() {
    add_result skip "$1" "--reason=$2"
}

# check NAME COMMAND...: one result. What the command prints is shown if it fails.
check() {
    # A check may run another, as the linter does to configure a build: each depth has its own file.
    local began=$SECONDS code output=${scratch:?}/output-${#FUNCNAME[@]}
    "${@:2}" </dev/null &>"$output"
    code=$? step_began=$began
    mv "$output" "$scratch/output"
    add_result check "$1" "--code=$code" "--output=$scratch/output"
    ((code == 0))
}

# tally NAME EXIT_CODE FILE: the results of a test program that printed FILE.
tally() {
    add_result program "$1" "--code=$2" "--output=$3"
}

# only_once KEY COMMAND...: runs the command for the first part that asks. The others wait for it,
# and get the same status.
only_once() {
    local status_file lock
    status_file=$shared/once-$(md5sum <<<"$1" | cut -c 1-32)
    exec {lock}>>"$status_file"
    flock "$lock"
    if [[ ! -s $status_file ]]; then
        "${@:2}" {lock}>&-
        echo $? >&"$lock"
    fi
    exec {lock}>&-
    step_began=$SECONDS
    return "$(<"$status_file")"
}

# once NAME COMMAND...: `check` the first time, and the same status after that.
once() {
    only_once "$1" check "$@"
}

summarize() {
    reports tally summary "--ledger=$shared/ledger"
}
