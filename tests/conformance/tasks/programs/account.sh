#!/usr/bin/env bash
# berth-account as a real process.
# shellcheck source=tests/examples/harness.sh
source "$(dirname "$0")/../../../examples/harness.sh"

test_help_shows_the_options() {
    expect_help "[--delay-ms N] [--calls N]"
}

test_bad_options_get_one_line() {
    expect_refusal 2 "--calls N must be a number from 1 to 1000000" --calls 0
    expect_refusal 2 "--delay-ms N must be a number" --delay-ms -1
}

test_one_call_begins_on_the_main_thread_and_goes_on_on_workers() {
    run --delay-ms 5
    expect_equal "$code $(<err)" "0 "
    expect_equal "$(tr -d '\r' <out | sed 's/ thread [0-9]*//')" "main: get_account_info begins
main: execute_db connects
worker: execute_db sends its query
worker: execute_db has the row
worker: get_account_info has the nickname
main: account 1 is sailor1"
    expect_equal "$(grep -o '^main thread [0-9]*' out | sort -u | wc -l)" 1
}

# Had each call held a thread, a dozen threads would need over five minutes, far beyond PATIENCE.
test_many_calls_overlap_on_few_threads() {
    run --calls 10000 --delay-ms 200
    expect_equal "$code $(<err)" "0 "
    expect_match "$(<out)" '^10000 calls, each with two delays of 200 ms, took ([0-9]+) ms on .* ([0-9]+) workers'
    ((BASH_REMATCH[1] >= 400 && BASH_REMATCH[2] <= 8))
}

test_process_has_at_most_12_threads() {
    ! under_wine || skip "it counts Linux's threads, among which are Wine's own"
    "${COMMAND[@]}" --calls 10000 --delay-ms 200 >out &
    local pid=$! most=0 threads
    until [[ -s out ]] || has_ended $pid; do
        threads=(/proc/"$pid"/task/*)
        most=$((${#threads[@]} > most ? ${#threads[@]} : most))
        sleep 0.02
    done
    wait $pid
    ((most <= 12)) || fail "$most threads"
}

run_tests
