# shellcheck shell=bash disable=SC2034,SC2154 # shares variables with tools/bench and rows.sh
# Measures one row of tools/bench. A row's function sets `title`, perhaps `pinned`, `turn_ms` and a
# `launcher` for its contenders, and describes itself with the words below. It may keep files in
# `scratch`.

# load ARGUMENT...: the contenders that follow are servers, and berth-load drives each like this.
# Without it they are programs that take turns by themselves.
load() {
    load_arguments=("$@")
}

# saturating_load: the same, on the server's CPU and with neither preempting the other. So a server
# finds a request on every connection each time that it runs. From another CPU no load can do that,
# since a request over loopback costs as much to make as to answer.
saturating_load() {
    load "$@"
    load_cpu=$server_cpu policy=(chrt --batch 0)
}

# peer NAME [VARIABLE=VALUE] PROGRAM [ARGUMENT]...: a contender.
peer() {
    is_wanted "$1" || return 0
    add_contender "$build" "$@"
}

# ours: the same for one of berth's programs, which gets a twin for each --versus.
ours() {
    local other
    is_wanted "$1" || return 0
    add_contender "$build" "$@"
    for other in "${versus[@]}"; do
        if [[ -d $other/bench ]]; then
            add_contender "$other" "$1 [$other]" "${@:2}"
        else
            add_contender "$build" "$1 [$other]" "$other" "${@:2}"
        fi
    done
}

# compare METRIC A B [RELATION TARGET]: a line for A's METRIC over B's. METRICS is in
# reports/statistics.py.
compare() {
    local other
    add_line "$@"
    for other in "${versus[@]}"; do add_line "$1" "$2" "$2 [$other]"; done
}

# figure METRIC A [RELATION TARGET]: a line for A's METRIC itself.
figure() {
    local other
    add_line "$1" "$2" '' "${@:3}"
    for other in "${versus[@]}"; do add_line "$1" "$2 [$other]" ''; done
}

add_line() {
    local IFS=$'\t'
    echo "$*" >>"$files.lines"
}

is_wanted() {
    [[ -z $only || ,$only, == *,"$1",* ]]
}

# command_on CPU WORD...
command_on() {
    local cpu=$1
    shift
    ! $pinned || printf 'taskset -c %s ' "$cpu"
    printf '%q ' "${policy[@]}" env "$@"
}

# add_contender BUILD NAME [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...
add_contender() {
    local folder=$1 name=$2 variables=() program subject
    shift 2
    while [[ $1 == *=* ]]; do
        variables+=("$1")
        shift
    done
    program=$(find "$(realpath "$folder")"/{bench,examples} -type f -name "$1" -print -quit)
    if [[ -z $program ]]; then
        echo "  $name is left out: there is no $1 in $folder" >&2
        incomplete=true
        return
    fi
    subject=$(command_on "$server_cpu" "${variables[@]}" "${launcher[@]}" "$program" "${@:2}")
    if ((${#load_arguments[@]})); then
        printf '%s\t%s\t%s\n' "$name" "$subject" \
            "$(command_on "$load_cpu" "$build/bench/berth-load" "${load_arguments[@]}")"
    else
        printf '%s\t\t%s\n' "$name" "$subject"
    fi >>"$files.commands"
}

# interleave ROUNDS
interleave() {
    "$build/bench/berth-interleave" --rounds "$1" --turn-ms "$turn_ms" <"$files.commands"
}

# library_instructions KIND COUNT: prints a sample of the instructions run in berth's own sources,
# on any thread, during the program's second turn.
library_instructions() {
    local turn backend=${BERTH_BACKEND:-io_uring}
    # valgrind 3.19 stops every thread while one waits in io_uring_enter, and berth-tasks has two.
    [[ $1 != tasks ]] || backend=epoll
    turn=$(printf '%s\n' 100000000 2000000000 |
        BERTH_BACKEND=$backend timeout --foreground -s KILL 120 \
            valgrind --quiet --tool=callgrind "--zero-before=$1_turn" --fair-sched=yes \
            --compress-strings=no "--callgrind-out-file=$files.$2.callgrind" \
            "$build/bench/berth-$1" --count "$2" --seconds 0 | tail -n 1) || return
    # The line after "calls=" is the callee's inclusive cost.
    awk -v turn="$turn" '
        /^fl=/ { own = /src\/(common|linux)\// }
        /^calls=/ { getline; next }
        own && /^[0-9+*-]/ { sum += $2 }
        END { printf "%s instructions=%.0f", turn, sum; exit !sum }' "$files.$2.callgrind"
}

# measure_scaling KIND COUNT OWN_BYTES: memory is what each further item adds, on the way from a
# tenth of COUNT to COUNT, and from there to ten times COUNT.
measure_scaling() {
    local counts=($(($2 / 10)) "$2" $(($2 * 10))) names=(tenth base tenfold) memory i sample
    for i in 0 1 2; do
        add_contender "$build" "${names[i]}" "berth-$1" --count "${counts[i]}"
    done
    mapfile -t memory < <(interleave 1 | sed 's/.* memory=\([0-9]*\).*/\1/')
    ((${#memory[@]} == 3)) || return
    for i in 1 2; do
        sample=$(library_instructions "$1" "${counts[i]}") || return
        printf '%s\t%s bytes=%s\n' "${names[i]}" "$sample" \
            $(((memory[i] - memory[i - 1]) / (counts[i] - counts[i - 1]) - $3))
    done
}

# Adds the row to `measured`, and shows each contender's own figures meanwhile.
measure_row() {
    local title pinned=true turn_ms=100 launcher=() load_arguments=() scaling=() incomplete=false
    local files=$results/$1 scratch=$results/scratch load_cpu=$load_cpu policy=()
    echo "$1" >&2
    : >"$files.commands"
    "row_$1"
    [[ -f $files.lines ]] || return 0 # the row has said why it is left out
    if ((${#scaling[@]})); then
        measure_scaling "${scaling[@]}"
    else
        interleave $((turn_ms < 500 ? rounds : (rounds + 3) / 4))
    fi >"$files.samples" || return
    echo "$title" >"$files.title"
    measured+=("$1")
    reports bench details "$results" "$1" >&2 && ! $incomplete
}

# The server gets the last CPU that this process may use, and the load gets the first.
prepare_machine() {
    local allowed
    allowed=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
    load_cpu=${allowed%%[,-]*} server_cpu=${allowed##*[,-]}
    if ((load_cpu == server_cpu)) || ! ulimit -Sn 12000; then
        echo "tools/bench: it takes two CPUs and a limit of 12,000 open files" >&2
        return 1
    fi
}
