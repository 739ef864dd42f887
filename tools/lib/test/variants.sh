# shellcheck shell=bash
# The parts of tools/test that run the tests in one build or another.

# io_uring_usable BUILD STEP: if this machine forbids io_uring, skips STEP with berth's reason.
io_uring_usable() {
    local answer
    answer=$("${builds:?}/$1/tests/conformance/berth-backend")
    [[ $answer == epoll:* ]] || return 0
    skip "$2" "io_uring cannot be used here, so berth chose $answer"
    return 1
}

# conformance BUILD BACKEND [LABEL]
conformance() {
    local label=" on $2${3:+, $3}"
    [[ $2 != io_uring ]] || io_uring_usable "$1" "conformance$label" || return 0
    BERTH_BACKEND=$2 meson_tests "$1" "$label" --suite conformance
}

part_io_uring() {
    need_build native && conformance native io_uring
}

part_epoll() {
    need_build native && conformance native epoll
}

# The names that BERTH_DISABLE takes are the only lower-case words in quotes in features.c.
optional_features() {
    grep -rhoP --include='*features.c' '"\K[a-z][a-z0-9_]*(?=")' src/linux | sort -u
}

part_features() {
    need_build native || return
    local feature features
    features="$(optional_features) all"
    check "find the optional features" test "$(wc -w <<<"$features")" -gt 2
    for feature in $features; do
        BERTH_DISABLE=$feature conformance native io_uring "without $feature"
    done
    BERTH_DISABLE=all conformance native epoll "without all"
}

part_user() {
    if ((EUID != 0)); then
        skip "as an ordinary user" "the other parts already run as one"
        return
    fi
    need_build native || return
    local home=${scratch:?}/nobody
    chmod go+x "${shared:?}" "$scratch"
    install -d -o nobody "$home"
    copy_conformance native "$home" && chmod -R go+rX "$home"
    (
        cd "$home" && ulimit -S -n 1024 &&
            TMPDIR=$home timeout 1800 setpriv --reuid=nobody --regid="$(id -g nobody)" \
                --clear-groups tests/conformance/berth-conformance --jobs 2
    ) </dev/null &>"$scratch/output"
    tally "conformance as an ordinary user" $? "$scratch/output"
}

EXAMPLE_SUITES=(--suite examples --suite httpd --suite clients --suite tls)
OTHER_SUITES=(--no-suite conformance --no-suite examples --no-suite httpd --no-suite clients
    --no-suite tls)

part_examples() {
    need_build native && meson_tests native "" "${EXAMPLE_SUITES[@]}"
}

part_programs() {
    need_build native && meson_tests native "" "${OTHER_SUITES[@]}"
}

# sanitized BUILD LABEL. A test that a sanitizer adds nothing to joins the suite "unsanitized".
sanitized() {
    need_build "$1" || return
    conformance "$1" io_uring "$2"
    conformance "$1" epoll "$2"
    meson_tests "$1" ", $2" --no-suite conformance --no-suite unsanitized --no-suite examples \
        --no-suite clients-slow
}

part_asan() {
    sanitized asan "ASan and UBSan"
}

part_tsan() {
    sanitized tsan TSan
}

part_wine() {
    need_build windows && meson_tests windows " under Wine" --suite conformance "${EXAMPLE_SUITES[@]}"
}

part_wine-more() {
    need_build windows || return
    meson_tests windows " under Wine" "${OTHER_SUITES[@]}"
    BERTH_DISABLE=all meson_tests windows " under Wine, without all" --suite conformance
}

part_lint() {
    lint_choose
    run_linters
    need_conda actionlint actionlint &&
        check actionlint "$(conda_prefix actionlint)/bin/actionlint" .github/workflows/*.yml
}

# FUZZ_SECONDS makes it a search. By default it is a fixed number of runs from a fixed seed.
# fuzz NAME MAX_LENGTH SOURCE...
fuzz() {
    local fuzzer=$builds/$1-fuzz extent=(-seed=1 -runs=200000)
    [[ -z ${FUZZ_SECONDS:-} ]] || extent=("-max_total_time=$FUZZ_SECONDS")
    clang -std=c11 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        "-Iexamples/$1" "${@:3}" "tests/$1/fuzz.c" -o "$fuzzer" &&
        "$fuzzer" "${extent[@]}" "-max_len=$2" "-dict=tests/$1/fuzz.dict" -verbosity=0 \
            -print_final_stats=1 "-artifact_prefix=$builds/"
}

check_fuzzed() {
    check "fuzz berth-$1's parser" fuzz "$@" &&
        sed -n 's/^stat::number_of_executed_units: *\(.*\)/       \1 inputs fuzzed/p' "$scratch/output"
}

part_fuzz() {
    local failed=0
    check_fuzzed httpd 9000 examples/httpd/{path,request,response}.c tests/httpd/promises.c || failed=1
    check_fuzzed kv 128 examples/kv/{record,request}.c || failed=1
    check_fuzzed nbd 256 examples/nbd/protocol.c || failed=1
    return $failed
}

# With paths relative to the build folder: conda-forge's file does not escape spaces, and meson cannot
# read the way that pkgconf escapes non-ASCII letters.
describe_liburing() {
    mkdir -p "$builds/liburing-pc"
    sed 's|=/.*/conda/liburing|=../conda/liburing|' \
        "$(conda_prefix liburing)/lib/pkgconfig/liburing.pc" >"$builds/liburing-pc/liburing.pc"
}

build_with_newest_liburing() {
    local program=tests/conformance/berth-conformance
    # As system headers, since they are not ISO C.
    configure liburing && C_INCLUDE_PATH=$(conda_prefix liburing)/include \
        nice ninja -C "$builds/liburing" --quiet $program tests/conformance/berth-backend &&
        grep -qF conda/liburing/include "$builds/liburing/compile_commands.json" &&
        ldd "$builds/liburing/$program" | grep -F conda/liburing/lib/liburing.so
}

part_liburing() {
    need_conda "the newest liburing" liburing && describe_liburing || return
    local label
    label="liburing $(PKG_CONFIG_PATH=$builds/liburing-pc pkg-config --modversion liburing)"
    check "build with $label" build_with_newest_liburing && conformance liburing io_uring "$label"
}
