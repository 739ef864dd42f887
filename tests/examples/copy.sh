#!/usr/bin/env bash
# berth-copy as a real process.
# shellcheck source=tests/examples/harness.sh
source "$(dirname "$0")/harness.sh"

BLOCK=$((256 * 1024))

expect_copy() {
    run "$@"
    expect_equal "exit $code $(cat out err)" "exit 0 "
}

expect_no_temporary() {
    expect_equal "$(find . -name '.berth-copy-*')" ""
}

expect_old_destination() {
    expect_equal "$(<"${1:-dst}")" old
    expect_no_temporary
}

needs_unix_files() {
    ! under_wine || skip "Windows has no $1"
}

test_help_shows_the_arguments() {
    expect_help "SRC DST"
}

test_bad_arguments_get_one_line() {
    expect_refusal 2 "missing SRC"
    expect_refusal 2 "missing DST" src
    expect_refusal 2 "unexpected argument 'c'" a b c
    expect_refusal 2 "unknown option '-r'" -r a b
}

# Largest first, so that each copy also replaces a longer destination.
test_copies_sizes_around_its_blocks() {
    local size
    for size in $((40 * BLOCK + 7)) $((16 * BLOCK)) $((BLOCK + 1)) $BLOCK $((BLOCK - 1)) 1 0; do
        random_file src "$size"
        expect_copy src dst
        cmp src dst
    done
    expect_no_temporary
}

test_copies_a_file_that_ends_in_zeros() {
    random_file src 1000
    truncate -s $((3 * BLOCK + 5)) src
    expect_copy src dst
    cmp src dst
}

test_copies_a_sparse_file_above_4_gib() {
    local far=$(((4 << 30) - BLOCK))
    random_file src $BLOCK
    truncate -s $far src
    head -c $((3 * BLOCK + 1)) /dev/urandom >>src
    expect_copy src dst
    cmp -n $((8 * BLOCK)) src dst
    cmp -i $far src dst
    (($(du -k dst | cut -f 1) < 100000)) || fail "the copy is not sparse"
}

test_copies_a_file_whose_size_is_wrong() {
    needs_unix_files /proc
    expect_copy /proc/version dst
    expect_equal "$(<dst)" "$(</proc/version)"
}

test_takes_any_name() {
    local long
    long=$(printf 'n%.0s' {1..250})
    mkdir "Ordner ä"
    random_file "日本語 🙂.bin" 1000
    expect_copy "日本語 🙂.bin" "Ordner ä/копия"
    expect_copy -- "Ordner ä/копия" --help
    expect_copy -- --help "$long"
    cmp "日本語 🙂.bin" "$long"
}

test_copies_into_a_directory() {
    mkdir from to other
    random_file from/file 1000
    expect_copy from/file to
    expect_copy to/file other/
    cmp from/file other/file
}

test_refuses_a_bad_source() {
    echo old >dst
    mkdir folder
    expect_refusal 1 "cannot read 'é': no such file" é dst
    expect_refusal 1 "cannot read 'folder': is a directory" folder dst
    expect_old_destination
}

test_refuses_a_missing_directory() {
    echo new >src
    expect_refusal 1 "'none/dst': no such file" src none/dst
    expect_refusal 1 "'none/': " src none/
    expect_refusal 1 "'': " src ""
    expect_equal "$(echo *)" "err out src"
    expect_no_temporary
}

test_refuses_the_same_file_by_any_name() {
    local name
    echo old >dst
    ln dst hard
    ln -s dst soft
    for name in dst ./dst . hard soft; do
        expect_refusal 1 "are the same file" dst "$name"
    done
    expect_old_destination
}

test_refuses_to_replace_a_fifo() {
    needs_unix_files FIFOs
    echo new >src
    mkfifo fifo
    expect_refusal 1 "cannot write 'fifo': not supported" src fifo
    expect_refusal 1 "cannot read 'fifo': not supported" fifo dst
    [[ -p fifo && ! -e dst ]]
}

test_refuses_a_read_only_destination() {
    echo new >src
    echo old >dst
    chmod a-w dst
    if ((EUID == 0)); then
        need_behaviour READ_ONLY_ENFORCED
        COMMAND=(setpriv --bounding-set -dac_override "${COMMAND[@]}")
    fi
    expect_refusal 1 "cannot write 'dst': access denied" src dst
    expect_old_destination
}

test_writes_through_a_link() {
    need_behaviour HOST_LINKS_SHOWN
    mkdir folder
    echo new >src
    echo old >folder/dst
    ln -s folder/dst link
    ln -s nowhere dangling
    expect_copy src link
    expect_equal "$(readlink link) $(<folder/dst)" "folder/dst new"
    expect_refusal 1 "cannot follow the link 'dangling'" src dangling
    [[ -L dangling && ! -e nowhere ]]
}

test_sets_permissions_as_cp_does() {
    needs_unix_files "permission bits"
    echo new >src
    echo old >existing
    chmod 4777 src
    chmod 606 existing
    ((EUID != 0)) || chown 12:34 existing
    local before
    before=$(stat -c '%a %u %g' existing)
    umask 027
    expect_copy src fresh
    expect_copy src existing
    expect_equal "$(stat -c %a fresh), $(stat -c '%a %u %g' existing)" "750, $before"
}

test_size_limit_leaves_the_destination() {
    needs_unix_files "limit on file size"
    random_file src $((20 * BLOCK))
    echo old >dst
    ulimit -f 1000
    expect_refusal 1 "cannot write 'dst': .*too large" src dst
    expect_old_destination
}

test_full_disk_leaves_the_destination() {
    ! under_wine || skip "the mount is private to this test, and Wine's server opens the files"
    mkdir disk
    unshare -rm mount -t tmpfs none disk || skip "this user may not mount a small disk"
    random_file src $((20 * BLOCK))
    # The disk lasts as long as this shell, which therefore saves what was on it.
    # shellcheck disable=SC2016
    COMMAND=(unshare -rm bash -c 'mount -t tmpfs -o size=1m none disk && echo old >disk/dst
        "$@"; code=$?; cp -r disk saved; exit $code' - "${COMMAND[@]}")
    expect_refusal 1 "cannot write 'disk/dst': no space left" src disk/dst
    expect_old_destination saved/dst
}

test_flushes_the_directory_after_the_rename() {
    ! under_wine || skip "strace shows Linux's calls, not Windows's"
    strace -o /dev/null true 2>/dev/null || skip "strace is missing, or may not trace"
    mkdir folder
    echo new >src
    # A ring's requests are no system calls, and LeakSanitizer refuses to be traced.
    COMMAND=(env BERTH_BACKEND=epoll ASAN_OPTIONS=detect_leaks=0
        strace -fyo calls -e 'trace=fsync,/^rename' "${COMMAND[@]}")
    expect_copy src folder/dst
    sed -n '/rename/,$p' calls | grep -q 'fsync([0-9]*<.*/folder>'
}

# A terabyte, so that the signal always comes before the end.
interrupt_a_copy() {
    random_file src $((4 * BLOCK))
    truncate -s 1T src
    echo old >dst
    "${COMMAND[@]}" src dst >out 2>err &
    pid=$!
    eventually compgen -G '.berth-copy-*'
    signal_and_wait "$1"
}

test_ctrl_c_leaves_the_destination() {
    interrupt_a_copy INT
    expect_message 1 "cannot finish 'dst': cancelled"
    expect_old_destination
}

test_sigkill_leaves_the_destination() {
    interrupt_a_copy KILL
    expect_equal "$(<dst)" old
}

test_shows_progress_on_a_terminal() {
    random_file src $((40 * BLOCK))
    SHELL=$BASH timeout $PATIENCE script -qec "${COMMAND[*]@Q} src dst" screen >/dev/null
    grep -q '100%' screen
    cmp src dst
}

run_tests
