#!/usr/bin/env bash
# berth-stall as a real process.
# shellcheck source=tests/examples/harness.sh
source "$(dirname "$0")/harness.sh"

TIER='running=[0-9]+ blocked=[0-9]+ idle=[0-9]+ available=[0-9]+ queued=[0-9]+'
TIER+=' replacements=[0-9]+ starvations=[0-9]+'
STATS="io: $TIER; work: $TIER; port: in_flight=[0-9]+ handles=[0-9]+"

test_help_shows_the_options() {
    expect_help "[--port N] [--concurrency N] [--max-threads N]"
}

test_bad_options_get_one_line() {
    expect_refusal 2 "from 0 to 1024, not 'two'" --concurrency two
    expect_refusal 2 "from 0 to 4096, not '4097'" --max-threads 4097
}

test_refuses_a_busy_port() {
    check_refuses_a_busy_port --port 0
}

test_ctrl_c_closes_connections() {
    check_signal_closes_connections INT
}

test_sigterm_closes_connections() {
    needs_sigterm
    check_signal_closes_connections TERM
}

# expect_answers INPUT ANSWERS, with "S" standing for a line of statistics.
expect_answers() {
    local answers
    answers=$(printf %b "$1" | talk | sed -E "s/^$STATS$/S/" | paste -s -d ' ')
    expect_equal "$answers" "$2"
}

test_answers_each_line_in_order() {
    start_server
    expect_answers 'sleep 1\nstats\nspin 1\n\nhello\nstats\r\nstats now\n' "ok S ok ok ok S ok"
    expect_answers 'sleep\nsleep -1\nsleep 99999999\nspin 1x\n\0\xff\n' "ok ok ok ok ok"
    expect_answers 'hello\nstats' "ok S"
    expect_answers '' ""
    expect_equal "$(seq 2000 | talk | grep -c '^ok$')" 2000
    stop_server
}

# Around the size of the server's buffer, the end of a long line must not pass for a command.
test_answers_an_overlong_line_once() {
    local size long
    start_server
    for size in 250 251 255 256 257 512 100000; do
        printf -v long "%${size}s" ""
        expect_answers "${long}stats\nstats\n$long" "ok S ok"
    done
    stop_server
}

test_sleep_and_spin_never_answer_early() {
    local verb began
    start_server
    for verb in sleep spin; do
        began=${EPOCHREALTIME/./}
        expect_answers "$verb 200\n" ok
        ((${EPOCHREALTIME/./} - began >= 200000)) || fail "$verb answered early"
    done
    stop_server
}

stats_show() {
    [[ $(echo stats | talk) =~ $1 ]]
}

test_serves_others_while_more_handlers_sleep_than_it_had_threads() {
    need_behaviour THREAD_STATES
    local sleeper
    start_server --concurrency 1
    for _ in {1..6}; do
        connect sleeper
        echo "sleep 60000" >&"$sleeper"
    done
    eventually stats_show '^io: running=[0-9]+ blocked=6 '
}

# nudge_until_logged DESCRIPTOR PATTERN: gives the server more work until it reports starvation.
nudge_until_logged() {
    echo hello >&"$1"
    grep -Eq "$2" log
}

# check_reports_starvation VERB PATTERN
check_reports_starvation() {
    local staller other
    start_server --concurrency 1 --max-threads 1
    connect other
    connect staller
    echo "$1 60000" >&"$staller"
    eventually nudge_until_logged "$other" "starved: '$1' has $2 thread [0-9]+ for [0-9]+ ms"
}

test_names_the_sleeping_handler_that_starves_it() {
    need_behaviour THREAD_STATES
    check_reports_starvation sleep blocked
}

test_names_the_computing_handler_that_starves_it() {
    check_reports_starvation spin "computed on"
}

test_trace_names_the_handlers() {
    BERTH_TRACE="a trace é.json" start_server
    expect_answers 'sleep 1\nspin 1\n' "ok ok"
    stop_server
    grep -q '"name": *"sleep"' "a trace é.json"
    grep -q '"name": *"spin"' "a trace é.json"
}

run_tests
