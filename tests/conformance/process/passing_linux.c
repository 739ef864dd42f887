/* Descriptors and users, with the programs that want them. */
#include "../linux/linux.h"
#include "children.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#define SHELL(script) OPTIONS(TEXTS("sh", "-c", script), .output = BERTH_STDIO_PIPE)
#define AS(name) ((berth_process_extras){.size = sizeof(berth_process_extras), .user = (name)})

TEST(passing, numbers_may_be_swapped_and_nothing_between_them_leaks)
{
    berth_port *port = port_with_workers(1);
    int first[2], second[2];
    CHECK_CALL(pipe(first));
    CHECK_CALL(pipe(second));
    char numbers[3][16];
    snprintf(numbers[0], sizeof numbers[0], "%d", first[1]);
    snprintf(numbers[1], sizeof numbers[1], "%d", second[1]);
    snprintf(numbers[2], sizeof numbers[2], "%d", second[0]);
    berth_process_extras extras = PASSING({.number = (uint32_t)first[1], .native = second[1]},
                                          {.number = (uint32_t)second[1], .native = first[1]});
    berth_process_options options = OPTIONS(PUPPET("greet", numbers[0], numbers[1]));
    CHECK_EQ(exit_of(spawn_with(port, options, extras).process), 0);
    options = OPTIONS(PUPPET("has-pipe", numbers[2]));
    CHECK_EQ(exit_of(spawn_with(port, options, extras).process), 0);
    close(first[1]);
    close(second[1]);
    CHECK_STR(text_to_end(adopt_descriptor(port, first[0])), numbers[1]);
    CHECK_STR(text_to_end(adopt_descriptor(port, second[0])), numbers[0]);
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, listener_is_shared_as_socket_activation_asks)
{
    set_environment("LISTEN_PID", "1");
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    berth_process_extras extras = PASSING({.number = 3, .native = berth_handle_native(listener)});
    extras.id_variable = "LISTEN_PID";
    struct child child = spawn_with(port, SHELL("test -S /dev/fd/3 && printf $LISTEN_PID"), extras);
    char id[32];
    snprintf(id, sizeof id, "%d", (int)child.id);
    CHECK_STR(text_to_end(child.output), id);
    CHECK(!blocks(descriptor_of(listener)));
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, connection_that_was_used_serves_as_blocking_input_and_output)
{
    berth_port *port = port_with_workers(1);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op op = {0};
    char got;
    CHECK_OK(berth_recv(pair.server, op_ticket(&op), &got, 1));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    int same = dup(descriptor_of(pair.server));
    spawn_with(port, OPTIONS(PUPPET("copy")),
               PASSING({.number = 0, .handle = pair.server}, {.number = 1, .handle = pair.server}));
    CHECK(blocks(same));
    close(same);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "echo", 4));
    AWAIT_OK(&op, berth_half_close(pair.client, op_ticket(&op)));
    CHECK_STR(text_to_end(pair.client), "echo");
    CHECK_OK(berth_port_destroy(port));
}

static void check_user_fails(berth_port *port, const char *user, berth_status status)
{
    berth_completion done = try_spawn_with(port, SHELL("true"), AS(user));
    CHECK_STATUS(done.status, status);
    CHECK_EQ(done.bytes, BERTH_SPAWN_USER);
}

TEST(user, that_is_unknown_or_out_of_reach_is_named_as_the_fault)
{
    berth_port *port = port_with_workers(1);
    check_user_fails(port, "no such user", BERTH_NOT_FOUND);
    check_user_fails(port, "0:no such group", BERTH_NOT_FOUND);
    check_user_fails(port, "3999999999", BERTH_NOT_FOUND);   /* it has no group */
    check_user_fails(port, "4294967295:0", BERTH_NOT_FOUND); /* that would stay root */
    check_user_fails(port, ":0", BERTH_NOT_FOUND);
    if (geteuid())
        check_user_fails(port, "root", BERTH_ACCESS_DENIED);
    char own[32];
    snprintf(own, sizeof own, "%u:%u", geteuid(), getegid());
    CHECK_EQ(exit_of(spawn_with(port, SHELL("true"), AS(own)).process), 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(user, is_the_childs_alone_and_has_none_of_the_parents_groups)
{
    const struct passwd *nobody = getpwnam("nobody");
    if (!nobody || setgroups(1, &(gid_t){4321}))
        SKIP("it takes root, and a user called nobody");
    berth_port *port = port_with_workers(2);
    berth_process_options options = SHELL("echo $(id -ru) $(id -u) $(id -G)");
    options.directory = "/";
    char expected[64];
    snprintf(expected, sizeof expected, "%u %u %u\n", nobody->pw_uid, nobody->pw_uid,
             nobody->pw_gid);
    CHECK_STR(text_to_end(spawn_with(port, options, AS("nobody")).output), expected);
    CHECK_STR(text_to_end(spawn_with(port, options, AS("71234:70567")).output),
              "71234 71234 70567\n");
    CHECK(geteuid() == 0 && prctl(PR_GET_DUMPABLE) == 1);

    char closed[] = "/tmp/berth-user-XXXXXX";
    options.directory = mkdtemp(closed);
    berth_completion done = try_spawn_with(port, options, AS("nobody"));
    CHECK_CALL(rmdir(closed));
    CHECK(done.status == BERTH_ACCESS_DENIED && done.bytes == BERTH_SPAWN_DIRECTORY);
    CHECK_OK(berth_port_destroy(port));
}
