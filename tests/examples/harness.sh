# shellcheck shell=bash
# Runs every test_* function of a script, each in a subshell and an empty folder, and reports in TAP.
#
#   BERTH_BACKEND=epoll tests/examples/echo.sh PROGRAM PEER [TEST...]

PROGRAM=$(realpath "$1")
PEER=$(realpath "$2")
NAME=$(basename "$PROGRAM" .exe)
CHOSEN=("${@:3}")
PATIENCE=60 # seconds, after which something that has not happened is a failure
SKIPPED=77
export LC_ALL=C.UTF-8

# For what Windows lacks, and what a script cannot do to a Windows program. What only some Wine
# lacks goes by need_behaviour.
under_wine() {
    [[ $PROGRAM == *.exe ]]
}

# A background process of a script would otherwise ignore Ctrl-C.
COMMAND=(env --default-signal=INT "$PROGRAM")
if under_wine; then
    COMMAND=(env --default-signal=INT "WINEDEBUG=${WINEDEBUG:--all}" wine "$PROGRAM")
fi

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*" >&2
    exit $SKIPPED
}

# need_behaviour NAME: one of tests/support/probes.h.
need_behaviour() {
    under_wine || return 0
    WINEDEBUG=-all wine "${PEER%/*}/probe.exe" "$1" >probed </dev/null
    local answer
    answer=$(<probed)
    rm probed
    expect_match "$answer" '^(present$|this Wine)'
    [[ $answer == present ]] || skip "$answer"
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

expect_match() {
    [[ $1 =~ $2 ]] || fail "'$1' does not match '$2'"
}

# Repeats a command until it succeeds, for conditions that have no event to wait on.
eventually() {
    local deadline=$((SECONDS + PATIENCE))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never true: $*"
        sleep 0.02
    done
}

random_file() {
    head -c "$2" /dev/urandom >"$1"
}

# Runs the program to its end, into the files out and err, and sets `code`.
run() {
    code=0
    last_run=$*
    timeout $PATIENCE "${COMMAND[@]}" "$@" >out 2>err </dev/null || code=$?
    # Wine adds this line when a process exits while one of its threads is starting.
    ! under_wine || sed -i '/^wine client error:.*sendmsg: /d' err
}

# expect_message CODE PATTERN: the last run said one line on the standard error, and nothing else.
expect_message() {
    expect_match "$(<err)" "^$NAME: .*$2"
    expect_equal "$(wc -l <err) line, exit $code, output '$(<out)'" "1 line, exit $1, output ''"
}

# expect_refusal CODE PATTERN ARGUMENT...
expect_refusal() {
    run "${@:3}"
    expect_message "$1" "$2"
}

# expect_help USAGE
expect_help() {
    run --help
    expect_equal "$code $(head -n 1 out)$(<err)" "0 usage: $NAME $1"
}

# Starts a server, with its standard error in the file log. Sets `pid`, `host` and `port`.
start_server() {
    local banner line
    mkfifo banner
    "${COMMAND[@]}" "$@" >banner 2>>log </dev/null &
    pid=$!
    exec {banner}<banner
    rm banner
    read -r -t $PATIENCE -u "$banner" line || fail "no banner"
    expect_match "$line" '^listening on \[?([^]]*)\]?:([1-9][0-9]*)$'
    host=${BASH_REMATCH[1]}
    port=${BASH_REMATCH[2]}
    read -r -t $PATIENCE -u "$banner" line || fail "no second line"
    expect_match "$line" "^backend: ${BERTH_BACKEND:-}"
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

# Sends a signal to `pid`, waits for its end and sets `code`.
signal_and_wait() {
    kill "-$1" "$pid"
    eventually has_ended "$pid"
    code=0
    wait "$pid" || code=$?
}

# Wine may hide a crash in the exit code, but not on the standard error.
stop_server() {
    signal_and_wait "${1:-INT}"
    expect_equal "exit $code $(<log)" "exit 0 "
}

needs_sigterm() {
    ! under_wine || skip "Windows has no SIGTERM"
}

needs_ipv6() {
    grep -qs '^0\{31\}1 ' /proc/net/if_inet6 || skip "this machine has no IPv6 loopback"
}

talk() {
    "$PEER" talk "$host" "$port"
}

# Opens a connection to the server, and puts its descriptor in the variable named.
connect() {
    local opened
    exec {opened}<>"/dev/tcp/$host/$port"
    printf -v "$1" %d "$opened"
}

read_line() {
    local line
    read -r -t $PATIENCE -u "$1" line || fail "no line came"
    echo "$line"
}

expect_closed() {
    local line="" status=0
    read -r -t $PATIENCE -u "$1" line || status=$?
    expect_equal "$status $line" "1 "
}

# flood COUNT: leaves that many clients stuck sending to the server, without reading.
flood() {
    mkfifo hold
    "$PEER" flood "$host" "$port" "$1" <>hold >flooded &
    eventually is_stuck $!
}

is_stuck() {
    ! has_ended "$1" || fail "the flood failed"
    [[ -s flooded ]]
}

# The tests that every server must pass. Their arguments go to the server.
check_refuses_a_busy_port() {
    start_server "$@"
    expect_refusal 1 "cannot listen on 127.0.0.1, port $port: address already in use" \
        "$@" --port "$port"
    stop_server
}

check_signal_closes_connections() {
    local client
    start_server "${@:2}"
    connect client
    echo ok >&"$client"
    expect_equal "$(read_line "$client")" ok
    stop_server "$1"
    expect_closed "$client"
}

check_keeps_clients_apart() {
    local i clients=()
    start_server "$@"
    for i in {0..15}; do
        random_file "sent$i" $((i * 200001))
        talk <"sent$i" >"received$i" &
        clients+=($!)
    done
    for i in {0..15}; do
        wait "${clients[i]}"
        cmp "sent$i" "received$i"
    done
    stop_server
}

# check_serves_others_during_a_flood CLIENTS ARGUMENT...
check_serves_others_during_a_flood() {
    random_file sent 1000000
    start_server "${@:2}"
    flood "$1"
    talk <sent >received
    cmp sent received
    stop_server
}

# What it prints is shown if the test has failed.
end_test() {
    local status=$? started file
    for started in $(jobs -p); do
        kill -KILL "$started" 2>/dev/null || true
    done
    wait 2>/dev/null
    ((status != SKIPPED)) || return 0
    [[ ! -v last_run ]] || echo "the last run: $NAME $last_run; exit code $code" >&2
    for file in out err log; do
        [[ ! -s $file ]] || printf '%s:\n%s\n' "$file" "$(tail -c 2000 "$file" | cat -v)" >&2
    done
}

run_tests() {
    local test number=0
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    ((${#CHOSEN[@]})) || mapfile -t CHOSEN < <(compgen -A function test_)
    if [[ ${BERTH_BACKEND:-} == io_uring ]] && ! "$PEER" has-io-uring; then
        echo "1..0 # SKIP this machine forbids io_uring"
        return
    fi
    echo "1..${#CHOSEN[@]}"
    for test in "${CHOSEN[@]}"; do
        number=$((number + 1))
        mkdir "$scratch/$number"
        (
            set -eEuo pipefail
            trap 'echo "failed: $BASH_COMMAND" >&2' ERR
            trap end_test EXIT
            cd "$scratch/$number"
            "$test"
        ) &>"$scratch/output" </dev/null
        case $? in
        0) echo "ok $number ${test#test_}" ;;
        "$SKIPPED") echo "ok $number ${test#test_} # SKIP $(tail -n 1 "$scratch/output")" ;;
        *)
            echo "not ok $number ${test#test_}"
            sed 's/^/# /' "$scratch/output"
            ;;
        esac
        rm -rf "${scratch:?}/$number"
    done
}
