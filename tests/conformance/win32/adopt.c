/* Adopting what only Windows has, and handles in states that only Windows has. */
#include "natives.h"
#include "probes.h"

TEST(win32_adopt, refuses_a_socket_that_is_not_overlapped_and_what_does_no_io)
{
    berth_port *port = port_with_workers(1);
    berth_handle *handle;
    SOCKET socket = WSASocketW(AF_INET, SOCK_STREAM, 0, NULL, 0, 0);
    CHECK_INVALID(berth_adopt(port, (berth_native)socket, &handle));
    CHECK_EQ(closesocket(socket), 0);

    check_not_adopted(port, CreateEventW(NULL, FALSE, FALSE, NULL), BERTH_NOT_SUPPORTED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_adopt, refuses_a_handle_that_is_on_a_completion_port_of_the_programs_own)
{
    berth_port *port = port_create(1);
    HANDLE pipe = pipe_server(device_name("pipe").text, 0);
    HANDLE other = CreateIoCompletionPort(pipe, NULL, 0, 0);
    CHECK(other);
    check_not_adopted(port, pipe, BERTH_IN_USE);
    CloseHandle(other);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_adopt, file_keeps_its_access_and_is_no_longer_inherited)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    close_and_wait(scratch_create(port, &scratch, 5000));
    HANDLE native = open_shared(verbatim(scratch.path), GENERIC_READ, FILE_FLAG_OVERLAPPED);
    CHECK(SetHandleInformation(native, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT));
    berth_handle *file = adopted(port, native);
    DWORD flags;
    CHECK(GetHandleInformation(native, &flags));
    CHECK_EQ(flags & HANDLE_FLAG_INHERIT, 0);

    struct op op = {0};
    file_check(file, 4000, 1000);
    AWAIT_STATUS(&op, berth_file_write(file, op_ticket(&op), "x", 1, 0), BERTH_ACCESS_DENIED);
    close_and_wait(file);
    scratch_finish(port, &scratch);
}

TEST(win32_adopt, own_handles_are_not_inherited)
{
    berth_port *port = port_with_workers(1);
    struct link tcp = link_open(port, TCP), local = link_open(port, LOCAL);
    struct link pipe = link_open(port, PIPE);
    berth_handle *handles[] = {tcp.reader,  tcp.writer,  local.reader,          local.writer,
                               pipe.reader, pipe.writer, nameless_file(port, 1)};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        DWORD flags;
        CHECK(GetHandleInformation((HANDLE)berth_handle_native(handles[i]), &flags));
        CHECK_EQ(flags & HANDLE_FLAG_INHERIT, 0);
    }
    CHECK_OK(berth_port_destroy(port));
}

static void skip_on_success(HANDLE object)
{
    CHECK(SetFileCompletionNotificationModes(object, FILE_SKIP_COMPLETION_PORT_ON_SUCCESS));
}

/* The first receive fails at once with ERROR_MORE_DATA, and the second succeeds at once. */
static void receive_a_message_in_parts(bool skips)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    HANDLE server = pipe_server(name.text, MESSAGES);
    HANDLE client = open_client(name.text, GENERIC_WRITE);
    if (skips)
        skip_on_success(server);
    berth_handle *pipe = adopted(port, server);
    write_text(client, "");
    write_text(client, "one message");
    receive_text(pipe, 4, "one ");
    receive_text(pipe, 50, "message");

    CloseHandle(client);
    check_ended(pipe);
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(win32_adopt, message_pipe_reads_as_a_stream, receive_a_message_in_parts(false))
TEST_CALLING(win32_adopt, pipe_that_skips_packets_loses_no_completion,
             receive_a_message_in_parts(true))

TEST(win32_adopt, socket_that_skips_packets_works_for_tcp_and_is_refused_for_udp)
{
    set_environment("BERTH_DISABLE", "skip_on_success");
    berth_port *port = port_with_workers(1);
    berth_handle *peer, *handle;
    HANDLE socket = (HANDLE)plain_link(port, &peer);
    skip_on_success(socket);
    handle = adopted(port, socket);
    check_carries(handle, peer);
    check_carries(peer, handle);

    berth_address address;
    berth_native udp = plain_udp(&address);
    skip_on_success((HANDLE)udp);
    CHECK_STATUS(berth_adopt(port, udp, &handle), BERTH_NOT_SUPPORTED);
    plain_close(udp);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_adopt, mailslot_gives_one_message_to_each_receive)
{
    need_behaviour(WHOLE_MAILSLOT_MESSAGES);
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("mailslot");
    wchar_t wide[MAX_PATH];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, name.text, -1, wide, MAX_PATH));
    HANDLE native = CreateMailslotW(wide, 0, MAILSLOT_WAIT_FOREVER, NULL);
    CHECK(native != INVALID_HANDLE_VALUE);
    berth_handle *mailslot = adopted(port, native);
    HANDLE client = open_client(name.text, GENERIC_WRITE);
    write_text(client, "first");
    write_text(client, "second");
    receive_text(mailslot, 50, "first");

    struct op op = {0};
    char byte;
    berth_buffer_pool *pool;
    AWAIT_STATUS(&op, berth_recv(mailslot, op_ticket(&op), &byte, 1), BERTH_TOO_LARGE);
    CHECK_OK(berth_buffer_pool_create(port, 50, 1, &pool));
    CHECK_EQ(AWAIT_OK(&op, berth_recv_pooled(mailslot, op_ticket(&op), pool)).bytes, 6);
    CloseHandle(client);
    CHECK_OK(berth_port_destroy(port));
}
