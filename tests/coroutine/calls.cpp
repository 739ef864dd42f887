// The named awaitables that no other test uses. covered.py checks that none is missing.
#ifdef _WIN32
#include <berth/win32.h>
#endif

#include "support.hpp"

extern "C" {
#include "probes.h"
}

#include <cstring>
#include <string>

// Each await here is the whole of a task, which keeps this file quick to compile.
#define TRY(...) berth::wait(port, __VA_ARGS__)
#define RUN(...) value_of(TRY(__VA_ARGS__), #__VA_ARGS__)

template <class T> static auto value_of(berth::result<T> got, const char *text)
{
    CHECK_MSG(got, "%s: %s", text, berth_status_name(got.status()));
    return *std::move(got);
}

static std::string new_directory(berth_port *port)
{
    char path[BERTH_PATH_MAX + 1];
    std::string prefix = std::string(temporary_folder()) + "/berth-";
    RUN(berth::directory_create_temporary(prefix.c_str(), path, sizeof path));
    return path;
}

static berth_buffer piece(char *text)
{
    return {text, std::strlen(text)};
}

TEST(calls, on_an_open_file)
{
    berth::port port(port_with_workers(1));
    std::string prefix = std::string(temporary_folder()) + "/berth-";
    char path[BERTH_PATH_MAX + 1], ab[] = "ab", got[] = "........";
    berth::handle file = RUN(berth::file_open_temporary(prefix.c_str(), path, sizeof path));
    berth_buffer pieces[] = {piece(ab), piece(ab)}, into = piece(got);
    CHECK_EQ(RUN(berth::file_writev(file, pieces, 2, 0)), 4);
    CHECK_EQ(RUN(berth::file_writev_durable(file, pieces, 1, 4)), 2);
    CHECK_EQ(RUN(berth::file_write_durable(file, "c", 1, 6)), 1);
    CHECK_EQ(RUN(berth::file_copy_range(file, 7, file, 1, 1)), 1);
    CHECK_EQ(RUN(berth::file_readv(file, &into, 1, 0)), 8);
    CHECK_STR(got, "abababcb");
    tcp_pair pair = tcp_pair_open(port);
    CHECK_EQ(RUN(berth::send_file(pair.client, "h", 1, file, 6, 1)), 2);
    CHECK_GE(RUN(berth::recvv(pair.server, &into, 1)), 1);
    CHECK_EQ(got[0], 'h');
    RUN(berth::file_zero(file, 4, 2));
    berth_status punched = TRY(berth::file_punch_hole(file, 6, 1)).status();
    berth_status reserved = TRY(berth::file_reserve(file, 0, 8)).status();
    CHECK(punched == BERTH_OK || punched == BERTH_NOT_SUPPORTED);
    CHECK(reserved == BERTH_OK || reserved == BERTH_NOT_SUPPORTED);
    RUN(berth::file_truncate(file, 5));
    RUN(berth::file_flush_data(file));
    CHECK_EQ(RUN(berth::file_size(file)), 5);
    RUN(berth::file_read(file, got, 5, 0));
    CHECK_STR(got, "abab");

    berth::handle other = RUN(berth::file_open(path, BERTH_FILE_READ | BERTH_FILE_WRITE));
    RUN(berth::file_lock(file, 0, 1, 0));
    CHECK_STATUS(TRY(berth::file_lock(other, 0, 1, BERTH_LOCK_NO_WAIT)).status(), BERTH_IN_USE);
    RUN(berth::file_unlock(file, 0, 1));
    RUN(berth::file_lock(other, 0, 1, BERTH_LOCK_NO_WAIT));
    RUN(berth::file_remove(path));
}

TEST(calls, on_paths_directories_and_watches)
{
    berth::port port(port_with_workers(1));
    std::string top = new_directory(port), a = top + "/a", b = top + "/b", c = top + "/c";
    berth::handle watches[] = {RUN(berth::watch_open(top.c_str(), 0)),
                               RUN(berth::watch_open_polling(top.c_str(), 0, 1))};
    RUN(berth::directory_create(c.c_str(), 0777));
    for (berth::handle &watch : watches) {
        static berth_change change;
        CHECK_EQ(RUN(berth::watch_read(watch, &change, 1)), 1);
        CHECK_STR(change.path, "c");
        RUN(berth::close(std::move(watch)));
    }
    RUN(berth::directory_remove(c.c_str()));
    berth::handle file =
        RUN(berth::file_open_with_mode(a.c_str(), BERTH_FILE_WRITE | BERTH_FILE_CREATE, 0600));
    RUN(berth::file_write(file, "abc", 3, 0));
    RUN(berth::close(std::move(file)));
    CHECK_EQ(RUN(berth::file_copy(a.c_str(), b.c_str())), 3);
    RUN(berth::file_rename(b.c_str(), a.c_str()));
    RUN(berth::file_set_times(a.c_str(), BERTH_TIME_KEEP, 5 * int64_t{BERTH_SECOND}));
    RUN(berth::file_set_mode(a.c_str(), 0666));
    berth_file_info info;
    RUN(berth::file_describe(a.c_str(), 0, &info));
    CHECK(info.size == 3 && info.modified == 5 * int64_t{BERTH_SECOND} && info.mode == 0666);
    berth_space_info space;
    CHECK_STATUS(TRY(berth::file_space((b + "/missing").c_str(), &space)).status(),
                 BERTH_NOT_FOUND);

    berth::handle directory = RUN(berth::file_open(top.c_str(), BERTH_FILE_DIRECTORY));
    static berth_directory_entry entries[2];
    CHECK_EQ(RUN(berth::directory_list(directory, entries, 2, 0)), 1);
    file = RUN(berth::file_open_in(directory, entries[0].name));
    RUN(berth::close(std::move(file)));
    RUN(berth::close(std::move(directory)));
    RUN(berth::link_create(a.c_str(), b.c_str(), BERTH_LINK_HARD));
    char target[8];
    CHECK_STATUS(TRY(berth::link_read(b.c_str(), target, sizeof target)).status(),
                 BERTH_INVALID_ARGUMENT);
    RUN(berth::file_remove(a.c_str()));
    RUN(berth::file_remove(b.c_str()));
    RUN(berth::directory_remove(top.c_str()));
}

TEST(calls, on_buffered_streams)
{
    berth::port port(port_with_workers(1));
    tcp_pair pair = tcp_pair_open(port);
    static berth_reader reader;
    static berth_writer writer;
    CHECK_OK(berth_reader_init(&reader, pair.server, nullptr));
    CHECK_OK(berth_writer_init(&writer, pair.client, 64));
    CHECK_OK(berth_writer_write(&writer, "one\r\ntwo;345", 12));
    CHECK_EQ(RUN(berth::writer_flush(&writer)), 12);
    RUN(berth::wait_queued_below(pair.client, 1));
    CHECK(RUN(berth::reader_read_line(&reader, 8)) == "one");
    CHECK(RUN(berth::reader_read_until(&reader, ";", 1, 8)) == "two");
    CHECK(RUN(berth::reader_fill(&reader, 3)) == "345");
    CHECK(RUN(berth::reader_read_exact(&reader, 2)) == "34");
    CHECK_OK(berth_reader_clear(&reader));
    CHECK_OK(berth_writer_clear(&writer));
}

TEST(calls, on_datagrams_and_names)
{
    berth::port port(port_with_workers(1));
    berth::handle socket;
    berth_address address;
    CHECK_EQ(RUN(berth::resolve("127.0.0.1", 0, &address, 1)), 1);
    char name[BERTH_HOST_NAME_MAX + 1];
    size_t length = RUN(berth::resolve_address(address, name, sizeof name));
    CHECK_EQ(length, std::strlen(name));
    berth::result<size_t> counted = TRY(berth::interface_list(nullptr, 0));
    CHECK(counted.status() == BERTH_TOO_LARGE && counted.error().bytes > 0);

    CHECK_OK(berth_udp_open(port, BERTH_IPV4, socket.out()));
    CHECK_OK(berth_set_option(socket, BERTH_OPTION_DATAGRAM_INFO, 1));
    CHECK_OK(berth_bind(socket, &address));
    CHECK_OK(berth_local_address(socket, &address));
    char sent = 'a', got = 0;
    berth_datagram out = {&sent, 1, 1, address, false}, in = {&got, 1, 1, {}, false};
    berth_datagram_info info = {};
    CHECK_EQ(RUN(berth::send_batch(socket, &out, 1)), 1);
    CHECK(RUN(berth::recv_batch(socket, &in, 1)) == 1 && got == 'a');
    sent = 'b';
    CHECK_EQ(RUN(berth::send_batch_info(socket, &out, &info, 1)), 1);
    CHECK(RUN(berth::recv_batch_info(socket, &in, &info, 1)) == 1 && got == 'b');
}

TEST(calls, that_wait_for_other_tasks_and_for_time)
{
    berth::port port(port_with_workers(2));
    static berth_event event;
    static berth_semaphore semaphore;
    static berth_mutex mutex;
    berth::running<> waiting = berth::start(port, berth::event_wait(&event));
    CHECK(!waiting.ended());
    CHECK_OK(berth_event_set(&event));
    CHECK_OK(waiting.get().status());
    CHECK_OK(berth_semaphore_release(&semaphore, 1));
    RUN(berth::semaphore_acquire(&semaphore));
    CHECK_STATUS(berth_semaphore_try_acquire(&semaphore), BERTH_TIMED_OUT);
    auto fails_with_the_lock = []() -> task<> {
        berth::mutex_guard guard = co_await berth::mutex_lock(&mutex);
        CHECK_STATUS(berth_mutex_try_lock(&mutex), BERTH_TIMED_OUT);
        co_await later_failure(USER_STATUS);
    };
    CHECK_STATUS(TRY(fails_with_the_lock()).status(), USER_STATUS);
    CHECK_OK(berth_mutex_try_lock(&mutex));

    berth_channel *channel;
    int sent = 42, got = 0;
    CHECK_OK(berth_channel_create(sizeof sent, 0, &channel));
    RUN(berth::all(berth::channel_send(channel, &sent), berth::channel_recv(channel, &got)));
    CHECK_EQ(got, 42);
    CHECK_OK(berth_channel_destroy(channel));

    CHECK_GE(RUN(berth::timer_every(berth_now() - BERTH_SECOND, BERTH_MILLISECOND)), 1000);
    RUN(berth::resume());
    auto complete = [](berth_ticket *t, berth_id id) { berth_complete(t, id, BERTH_OK, 9); };
    CHECK_EQ(RUN(berth::pend(complete)), 9);
    CHECK_STATUS(TRY(berth::signal_wait(BERTH_SIGTERM).timeout(1)).status(), BERTH_TIMED_OUT);
}

TEST(calls, on_what_other_code_owns)
{
    berth::port port(port_with_workers(1));
    berth::handle reader, writer;
    CHECK_OK(berth_pipe_open(port, reader.out(), writer.out()));
    CHECK_STATUS(TRY(berth::wait_readable(reader)).status(), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(berth::wait_writable(writer)).status(), BERTH_INVALID_ARGUMENT);
#ifdef _WIN32
    berth_win32_function *write = [](void *, HANDLE native, OVERLAPPED *overlapped) {
        return WriteFile(native, "abc", 3, nullptr, overlapped);
    };
    CHECK_EQ(RUN(berth::win32_call(writer, write, nullptr)), 3);
#endif
}

static berth_process_options shell(const char *(&arguments)[4], const char *script)
{
    arguments[0] = on_windows() ? "cmd" : "sh";
    arguments[1] = on_windows() ? "/c" : "-c";
    arguments[2] = script;
    arguments[3] = nullptr;
    berth_process_options options = {};
    options.size = sizeof options;
    options.arguments = arguments;
    return options;
}

TEST(calls, start_a_child_and_give_it_an_owned_handle)
{
    berth::port port(port_with_workers(1));
    const char *arguments[4];
    berth::process child = RUN(berth::process_spawn(shell(arguments, "exit 3")));
    CHECK(child.id && RUN(berth::process_wait(child.opened)) == 3);

    berth::handle reader, writer;
    CHECK_OK(berth_pipe_open(port, reader.out(), writer.out()));
    berth::passed output(1, std::move(writer)), error(2, output);
    child = RUN(berth::process_spawn_with(shell(arguments, "echo x"), {}, std::move(output),
                                          std::move(error)));
    char got[8];
    RUN(berth::recv(reader, got, sizeof got));
    CHECK_EQ(got[0], 'x');
    CHECK_EQ(RUN(berth::process_wait(child.opened)), 0);

    berth::handle unwanted;
    CHECK_OK(berth_pipe_open(port, reader.out(), unwanted.out()));
    berth::passed refused(BERTH_PASSED_MAX, std::move(unwanted));
    berth_status status =
        TRY(berth::process_spawn_with(shell(arguments, "exit"), {}, std::move(refused))).status();
    CHECK_STATUS(status, BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(berth::recv(reader, got, 1)).status(), BERTH_END_OF_STREAM);
}

TEST(calls, hand_an_owned_socket_over)
{
    need_behaviour(LEAVING_A_PORT);
    berth::port port(port_with_workers(1));
    std::string name = "berth-calls-" + std::to_string(process_id());
    if (!on_windows())
        name = BERTH_LOCAL_ABSTRACT + name;
    berth::handle listener;
    CHECK_OK(berth_local_listen(port, name.c_str(), listener.out()));
    berth::handle client = RUN(berth::local_connect(name.c_str()));
    berth::handle server = RUN(berth::accept(listener));
    tcp_pair pair = tcp_pair_open(port);
    RUN(berth::send_socket(client, berth::handle(pair.server)));
    berth::handle arrived = RUN(berth::recv_socket(server));
    struct op op = {};
    AWAIT_OK(&op, berth_send_socket(server, op_ticket(&op), arrived));
    CHECK(!arrived.get());
    arrived = RUN(berth::recv_socket(client));
    char got = 0;
    RUN(berth::send(pair.client, "x", 1));
    CHECK(RUN(berth::recv(arrived, &got, 1)) == 1 && got == 'x');
}

TEST(calls, layer_takes_an_owned_stream_only_if_it_opens)
{
    static berth_layer layer = {};
    layer.size = sizeof layer;
    berth::port port(port_with_workers(1));
    berth::handle stream(tcp_pair_open(port).server), layered;
    CHECK_STATUS(berth_layer_open(stream, &layer, nullptr, nullptr, layered.out()),
                 BERTH_INVALID_ARGUMENT);
    CHECK(stream.get());
    layer.read = [](void *, berth_wire *, void *, size_t, size_t *) { return BERTH_OK; };
    layer.write = [](void *, berth_wire *, const void *, size_t) { return BERTH_OK; };
    CHECK_OK(berth_layer_open(stream, &layer, nullptr, nullptr, layered.out()));
    CHECK(!stream.get());
    RUN(berth::wait_handshake(layered));
}
