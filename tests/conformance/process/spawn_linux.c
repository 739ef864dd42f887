/* Children, beside what else a Linux program may do with descriptors, signals and waits. */
#include "../linux/linux.h"
#include "children.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define CALL_PIDFD_SEND_SIGNAL 424
#define CALL_CLOSE_RANGE 436

const char *puppet_folder(void)
{
    static char path[900];
    if (!*path) {
        CHECK_CALL(readlink("/proc/self/exe", path, sizeof path - sizeof "/process"));
        memcpy(strrchr(path, '/'), "/process", sizeof "/process");
    }
    return path;
}

bool process_exists(uint64_t id)
{
    return !kill((pid_t)id, 0);
}

void native_pipe_open(berth_native ends[2])
{
    int made[2];
    CHECK_CALL(pipe2(made, O_CLOEXEC));
    ends[0] = made[0];
    ends[1] = made[1];
}

void native_close(berth_native object)
{
    CHECK_CALL(close((int)object));
}

static void check_childless(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

void end_stranger(uint64_t id)
{
    CHECK(getsid((pid_t)id) != getsid(0));
    CHECK_CALL(kill((pid_t)id, SIGKILL));
    check_childless();
}

static void check_no_descriptor_leaks_in(void)
{
    int ends[2];
    CHECK_CALL(pipe(ends));
    char number[16];
    snprintf(number, sizeof number, "%d", fcntl(ends[0], F_DUPFD, 123));
    berth_port *port = port_with_workers(1);
    CHECK_EQ(exit_of(spawn(port, OPTIONS(PUPPET("has-pipe", number))).process), 0);
    berth_process_options options = OPTIONS(PUPPET("has-pipe", "0"), .input = BERTH_STDIO_PIPE);
    CHECK_EQ(exit_of(spawn(port, options).process), 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(linux_spawn, no_descriptor_leaks_in, check_no_descriptor_leaks_in())

TEST(linux_spawn, no_descriptor_leaks_in_without_close_range)
{
    forbid_call(CALL_CLOSE_RANGE, ENOSYS);
    check_no_descriptor_leaks_in();
}

static void spawn_with_standard_streams_closed(void)
{
    close(STDIN_FILENO);
    berth_port *port = port_with_workers(1); /* which takes that number */
    close(STDOUT_FILENO);
    CHECK_STR(output_of(port, OPTIONS(PUPPET("copy"))), "");
    CHECK_STR(output_of(port, OPTIONS(PUPPET("both"), .error = BERTH_STDIO_MERGE)), "outerr");
    CHECK_OK(berth_port_destroy(port));
}

TEST(linux_spawn, closed_standard_streams_are_discarded_and_confuse_no_others)
{
    pid_t child = fork_for_threads();
    if (!child) {
        spawn_with_standard_streams_closed();
        _exit(0);
    }
    await_success(child);
}

TEST(linux_spawn, child_blocks_no_signal_and_ignores_only_what_the_terminal_would_send)
{
    SKIP_UNDER_GVISOR("/proc does not show signal masks");
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    CHECK_OK(berth_signal_wait(port, op_ticket(&op), NULL, SIGHUP));
    berth_process_options options = OPTIONS(TEXTS("cat", "/proc/self/status"));
    CHECK(
        strstr(output_of(port, options), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000007\n"));
    options.flags = BERTH_PROCESS_GROUP;
    CHECK(strstr(output_of(port, options), "SigIgn:\t0000000000000001\n"));
    options.flags = 0;
    signal(SIGINT, SIG_DFL);
    CHECK(strstr(output_of(port, options), "SigIgn:\t0000000000000005\n"));
    CHECK_OK(berth_port_destroy(port));
}

TEST(linux_spawn, pwd_is_kept_if_it_is_right_and_follows_a_change_of_directory)
{
    berth_port *port = port_with_workers(1);
    set_environment("PWD", "/dev/../dev");
    CHECK_CALL(chdir("/dev"));
    CHECK_STR(output_of(port, OPTIONS(PUPPET("variables", "PWD"))), "[/dev/../dev]");
    CHECK_STR(output_of(port, OPTIONS(PUPPET("variables", "PWD"), .directory = "..")), "[/]");
    CHECK_CALL(chdir("/"));
    CHECK_STR(output_of(port, OPTIONS(PUPPET("variables", "PWD"))), "[/]");
    CHECK_OK(berth_port_destroy(port));
}

static void write_and_run_scripts(void *port)
{
    static atomic_uint scripts;
    char path[600];
    snprintf(path, sizeof path, "%s/berth-script-%d-%u", temporary_folder(), getpid(), scripts++);
    for (int round = 0; round < (calls_are_slow() ? 10 : 150); round++) {
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
        CHECK_GE(dprintf(file, "#!/bin/sh\n"), 1);
        CHECK_CALL(close(file));
        berth_handle *process = spawn(port, OPTIONS(TEXTS(path))).process;
        CHECK_EQ(exit_of(process), 0);
        close_and_wait(process);
        CHECK_CALL(unlink(path));
    }
}

TEST(linux_spawn, script_that_was_just_written_runs_beside_other_starts)
{
    berth_port *port = port_with_workers(2);
    struct thread *threads[6];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start(write_and_run_scripts, port);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
    CHECK_OK(berth_port_destroy(port));
}

TEST(linux_spawn, file_that_may_not_be_run_or_is_no_program_gets_no_shell)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    scratch_with_text(port, &scratch, "", "echo hello\n");
    char path[600];
    snprintf(path, sizeof path, "PATH=%s:/missing", temporary_folder());
    berth_process_options options = OPTIONS(TEXTS(scratch.name), .environment = TEXTS(path));
    size_t descriptors = process_descriptors();
    check_spawn_fails(port, options, BERTH_ACCESS_DENIED, BERTH_SPAWN_PROGRAM);
    CHECK_CALL(chmod(scratch.path, 0700));
    check_spawn_fails(port, options, BERTH_NOT_SUPPORTED, BERTH_SPAWN_PROGRAM);
    check_childless();
    CHECK_LE(process_descriptors(), descriptors);
    scratch_finish(port, &scratch);
}

static void check_life_cycle(bool has_pidfd)
{
    berth_port *port = port_with_workers(2);
    struct child child = spawn(port, OPTIONS(PUPPET("exit", "3")));
    CHECK(has_pidfd || berth_handle_native(child.process) == -1);
    CHECK_EQ(exit_of(child.process), 3);
    check_childless();
    child = spawn_ready(port, OPTIONS(PUPPET("parent"), .flags = BERTH_PROCESS_GROUP), 2);
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 5 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_process_wait(child.process, ticket), BERTH_TIMED_OUT);
    CHECK_OK(berth_process_wait(child.process, op_ticket(&op)));
    CHECK_OK(berth_process_signal(child.process, BERTH_PROCESS_ALONE, SIGUSR1));
    CHECK_EQ(BERTH_EXIT_SIGNAL(op_await(&op).bytes), SIGUSR1);
    CHECK_OK(berth_process_stop(child.process, BERTH_PROCESS_WITH_DESCENDANTS));
    check_ended(child.output);
    spawn(port, OPTIONS(PUPPET("sleep"), .output = BERTH_STDIO_DISCARD));
    struct sigaction action;
    CHECK(!sigaction(SIGCHLD, NULL, &action) && action.sa_handler == SIG_DFL);
    CHECK_OK(berth_port_destroy(port));
    check_childless();
}

TEST(linux_spawn, works_without_pidfd)
{
    set_environment("BERTH_DISABLE", "pidfd");
    check_life_cycle(false);
}

TEST(linux_spawn, works_where_a_pidfd_takes_no_signal)
{
    forbid_call(CALL_PIDFD_SEND_SIGNAL, EPERM);
    check_life_cycle(true);
}

TEST(linux_spawn, closed_child_that_refuses_signals_is_reaped_when_it_ends)
{
    forbid_call(CALL_PIDFD_SEND_SIGNAL, EPERM);
    forbid_call(SYS_kill, EPERM);
    berth_port *port = port_with_workers(1);
    struct child child = spawn(port, OPTIONS(PUPPET("copy"), .input = BERTH_STDIO_PIPE));
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", (int)child.id);
    berth_handle *input = take_pipe(child.process, BERTH_STANDARD_INPUT);
    close_and_wait(child.process);
    CHECK_CALL(access(path, F_OK));
    close_and_wait(input);
    CHECK_OK(berth_port_destroy(port));
    EVENTUALLY(access(path, F_OK) != 0);
}

static bool exit_is_recorded(berth_handle *process)
{
    struct utsname system;
    CHECK_CALL(uname(&system));
    char *rest;
    long major = strtol(system.release, &rest, 10);
    return berth_handle_native(process) != -1 && major * 100 + strtol(rest + 1, NULL, 10) >= 615;
}

static void check_reaped_by_the_program(bool ignores)
{
    signal(SIGCHLD, ignores ? SIG_IGN : SIG_DFL);
    berth_port *port = port_with_workers(1);
    for (int round = 0; round < 20; round++) {
        struct child child = spawn(port, OPTIONS(PUPPET("exit", "5")));
        if (!ignores)
            CHECK_EQ(waitpid(-1, NULL, 0), child.id);
        uint64_t exit = exit_of(child.process);
        CHECK(exit == 5 || (exit == BERTH_EXIT_UNKNOWN && !exit_is_recorded(child.process)));
        CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_ALONE));
    }
    struct child child =
        spawn_ready(port, OPTIONS(PUPPET("abandon"), .flags = BERTH_PROCESS_GROUP), 1);
    exit_of(child.process);
    close_and_wait(child.process);
    check_ended(child.output);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(linux_spawn, program_may_ignore_sigchld, check_reaped_by_the_program(true))
TEST_CALLING(linux_spawn, program_may_reap_every_child, check_reaped_by_the_program(false))

TEST(linux_spawn, program_may_ignore_sigchld_without_pidfd)
{
    set_environment("BERTH_DISABLE", "pidfd");
    check_reaped_by_the_program(true);
}

TEST(linux_spawn, programs_own_child_is_left_to_it)
{
    pid_t own = fork();
    if (!own)
        _exit(0);
    berth_port *port = port_with_workers(1);
    CHECK_EQ(exit_of(spawn(port, OPTIONS(PUPPET("exit", "1"))).process), 1);
    CHECK_OK(berth_port_destroy(port));
    await_success(own);
}

TEST(linux_spawn, forked_copy_cannot_touch_a_child)
{
    berth_port *port = port_with_workers(1);
    struct child child = spawn_ready(port, OPTIONS(PUPPET("sleep")), 1);
    pid_t copy = fork();
    if (!copy)
        _exit(berth_process_kill(child.process, BERTH_PROCESS_ALONE) != BERTH_FORKED ||
              berth_close(child.process, NULL) != BERTH_FORKED);
    await_success(copy);
    CHECK_OK(berth_process_stop(child.process, BERTH_PROCESS_ALONE));
    CHECK_EQ(exit_of(child.process), STOPPED);
    CHECK_OK(berth_port_destroy(port));
}
