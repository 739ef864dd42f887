/* Local streams, as other Windows programs see them. */
#include "natives.h"
#include "probes.h"

#include <aclapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST(win32_pipes, listener_with_a_name_in_the_systems_form_serves_another_program)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    berth_handle *listener;
    CHECK_OK(berth_local_listen(port, name.text, &listener));
    HANDLE client = open_client(name.text, GENERIC_READ | GENERIC_WRITE);
    write_text(client, "left already");
    CloseHandle(client);
    receive_text(accept_one(listener), 50, "left already");
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, name_in_the_systems_form_has_one_listener)
{
    need_behaviour(FIRST_PIPE_INSTANCE);
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    berth_handle *first, *second;
    CHECK_OK(berth_local_listen(port, name.text, &first));
    CHECK_STATUS(berth_local_listen(port, name.text, &second), BERTH_ADDRESS_IN_USE);
    close_and_wait(first);
    CHECK_OK(berth_local_listen(port, name.text, &second));
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, connect_reaches_another_programs_pipe_which_no_listener_can_take)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    struct op op = {0};
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name.text), BERTH_REFUSED);

    berth_handle *server = adopted(port, pipe_server(name.text, 0));
    berth_handle *listener;
    CHECK_STATUS(berth_local_listen(port, name.text, &listener), BERTH_ADDRESS_IN_USE);
    berth_handle *client =
        AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name.text)).opened;
    check_carries(client, server);
    check_carries(server, client);
    CHECK_OK(berth_port_destroy(port));
}

/* A blocking server end, as another program would have, and berth's connection to it. */
static HANDLE serve(berth_port *port, DWORD direction, DWORD mode, berth_handle **client)
{
    struct device_name name = device_name("pipe");
    struct op op = {0};
    wchar_t wide[MAX_PATH];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, name.text, -1, wide, MAX_PATH));
    HANDLE server = CreateNamedPipeW(wide, direction, mode, 1, MIB, MIB, 0, NULL);
    CHECK(server != INVALID_HANDLE_VALUE);
    *client = AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name.text)).opened;
    return server;
}

static void check_message(HANDLE blocking, const void *expected, size_t size)
{
    static char message[MIB];
    DWORD got;
    CHECK(ReadFile(blocking, message, sizeof message, &got, NULL));
    CHECK_EQ(got, size);
    CHECK(!memcmp(message, expected, size));
}

/* LARGE is more than one write to a pipe of bytes takes, and less than Wine is unsafe with: a
 * thread that writes 64 KiB or more to a pipe in one call is, rarely, killed with `partial write`.
 * berth makes such a call only for a message. */
static void check_sends_are_messages(berth_handle *sender, HANDLE reader)
{
    enum { LARGE = 63000, PIECES = 100 };
    struct op op = {0};
    char *data = traffic_make(LARGE, 0);
    CHECK_OK(berth_send(sender, op_ticket(&op), data, LARGE));
    check_message(reader, data, LARGE);
    CHECK_EQ(op_await(&op).bytes, LARGE);

    berth_buffer pieces[2 * PIECES] = {0};
    for (size_t i = 0; i < PIECES; i++)
        pieces[2 * i + 1] = (berth_buffer){data + i * (LARGE / PIECES), LARGE / PIECES};
    CHECK_OK(berth_sendv(sender, op_ticket(&op), pieces, COUNT_OF(pieces)));
    check_message(reader, data, LARGE);
    CHECK_EQ(op_await(&op).bytes, LARGE);

    berth_buffer too_much[] = {{data, MAXDWORD}, {data, 1}};
    AWAIT_STATUS(&op, berth_sendv(sender, op_ticket(&op), too_much, 2), BERTH_TOO_LARGE);
    free(data);
}

TEST(win32_pipes, one_send_is_one_message_on_a_connection)
{
    berth_port *port = port_with_workers(1);
    berth_handle *client;
    HANDLE server = serve(port, PIPE_ACCESS_DUPLEX, MESSAGES, &client);
    check_sends_are_messages(client, server);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, one_send_is_one_message_on_an_adopted_pipe)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    berth_handle *server = adopted(port, pipe_server(name.text, MESSAGES));
    HANDLE client = open_client(name.text, GENERIC_READ | GENERIC_WRITE);
    CHECK(SetNamedPipeHandleState(client, &(DWORD){PIPE_READMODE_MESSAGE}, NULL, NULL));
    check_sends_are_messages(server, client);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, connect_reaches_a_pipe_that_only_takes)
{
    berth_port *port = port_with_workers(1);
    berth_handle *client;
    struct op op = {0};
    HANDLE server = serve(port, PIPE_ACCESS_INBOUND, MESSAGES, &client);
    AWAIT_STATUS(&op, berth_recv(client, op_ticket(&op), &(char){0}, 1), BERTH_ACCESS_DENIED);
    check_sends_are_messages(client, server);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, connect_reaches_a_pipe_that_only_gives_and_keeps_its_messages_apart)
{
    berth_port *port = port_with_workers(1);
    berth_handle *client;
    struct op op = {0};
    HANDLE server = serve(port, PIPE_ACCESS_OUTBOUND, MESSAGES, &client);
    write_text(server, "first");
    write_text(server, "second");
    receive_text(client, 50, "first");
    receive_text(client, 50, "second");
    if (!lack_of(ONE_WAY_PIPES))
        AWAIT_STATUS(&op, berth_send(client, op_ticket(&op), "x", 1), BERTH_ACCESS_DENIED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_pipes, name_that_is_not_a_pipe_of_this_machine_is_refused)
{
    const char *const wrong[] = {"folder/name",          "C:\\name",
                                 "\\\\.\\pipe\\",        "\\\\.\\NUL",
                                 "\\\\.\\pipe\\..\\NUL", "not UTF-8 \xff"};
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        berth_handle *listener;
        CHECK_INVALID(berth_local_listen(port, wrong[i], &listener));
        AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, wrong[i]),
                     BERTH_INVALID_ARGUMENT);
    }
    CHECK_OK(berth_port_destroy(port));
}

/* The system keeps a pipe's name, and calls it busy, for as long as any connection is open. */
TEST(win32_pipes, old_connections_neither_hold_a_plain_name_nor_keep_a_connect_waiting)
{
    berth_port *port = port_with_workers(1);
    const char *name = local_name();
    struct op op = {0};
    for (int round = 0; round < 3; round++) {
        berth_handle *listener;
        CHECK_OK(berth_local_listen(port, name, &listener));
        berth_handle *client =
            AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name)).opened;
        berth_handle *server = accept_one(listener);
        close_and_wait(listener);
        AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_REFUSED);
        check_carries(client, server);
    }
    CHECK_OK(berth_port_destroy(port));
}

static void check_admits_only_its_owner(const berth_handle *pipe)
{
    PSID owner;
    ACL *list;
    PSECURITY_DESCRIPTOR descriptor;
    DWORD code = GetSecurityInfo((HANDLE)berth_handle_native(pipe), SE_KERNEL_OBJECT,
                                 OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                                 NULL, &list, NULL, &descriptor);
    CHECK_EQ(code, 0);
    ACCESS_ALLOWED_ACE *entry;
    CHECK(list && list->AceCount == 1 && GetAce(list, 0, (void **)&entry));
    CHECK(EqualSid(&entry->SidStart, owner));
    LocalFree(descriptor);
}

TEST(win32_pipes, only_their_owner_may_open_them)
{
    berth_port *port = port_with_workers(1);
    check_admits_only_its_owner(link_open(port, LOCAL).reader);
    check_admits_only_its_owner(link_open(port, PIPE).reader);
    CHECK_OK(berth_port_destroy(port));
}

/* What the pipe's list gives to others than its owner, whose entry is the first. */
static DWORD rights_of_others(berth_port *port, uint32_t mode)
{
    char name[BERTH_LOCAL_NAME_MAX];
    snprintf(name, sizeof name, "\\\\.\\pipe\\%s", local_name());
    berth_handle *listener;
    CHECK_OK(berth_local_listen_with_mode(port, name, mode, &listener));
    union {
        SECURITY_DESCRIPTOR descriptor;
        BYTE room[1024];
    } found;
    ACL *list;
    SECURITY_INFORMATION part = DACL_SECURITY_INFORMATION;
    CHECK(GetKernelObjectSecurity((HANDLE)berth_handle_native(listener), part, &found, sizeof found,
                                  &(DWORD){0}));
    CHECK(GetSecurityDescriptorDacl(&found, &(BOOL){0}, &list, &(BOOL){0}) && list);
    void *second;
    DWORD rights = GetAce(list, 1, &second) ? ((ACCESS_ALLOWED_ACE *)second)->Mask : 0;
    close_and_wait(listener);
    return rights;
}

TEST(pipes, mode_lets_others_connect_but_never_listen)
{
    berth_port *port = port_with_workers(1);
    CHECK_EQ(rights_of_others(port, 0660), 0);
    DWORD wanted = FILE_READ_DATA | FILE_WRITE_DATA;
    CHECK_EQ(rights_of_others(port, 0666) & (wanted | FILE_CREATE_PIPE_INSTANCE), wanted);
    CHECK_OK(berth_port_destroy(port));
}
