// Operations, their modifiers, and what releases itself.
#include "support.hpp"

#include <cstring>
#include <string>

static task<> check_receives(berth_handle *stream, const char *text)
{
    std::string got(std::strlen(text), '\0');
    for (size_t have = 0; have < got.size();) {
        size_t more = co_await berth::recv(stream, &got[have], got.size() - have);
        have += more;
    }
    CHECK_STR(got.c_str(), text);
}

static task<> check_ends(berth_handle *stream)
{
    char byte = 0;
    berth::result<size_t> got = co_await berth::recv(stream, &byte, 1).attempt();
    CHECK_STATUS(got.status(), BERTH_END_OF_STREAM);
}

TEST_WITH_WORKERS(operation, tcp_calls_carry_a_conversation)
{
    berth::port port(port_with_workers(workers));
    berth_address address;
    berth::handle listener(tcp_listener_open(port, &address));
    auto talk = [&]() -> task<> {
        auto [server, client] = co_await berth::all(berth::accept(listener),
                                                    berth::connect_host("127.0.0.1", address.port));
        char letters[] = "cd";
        berth_buffer pieces[] = {{letters, 1}, {letters + 1, 1}};
        co_await berth::send(client, "ab", 2);
        size_t sent = co_await berth::sendv(client, pieces, 2);
        CHECK_EQ(sent, 2);
        co_await berth::half_close(client);
        co_await check_receives(server, "abcd");
        co_await check_ends(server);
        co_await berth::close_draining(std::move(server), PATIENCE);
        co_await check_ends(client);
    };
    CHECK_OK(berth::wait(port, talk()).status());
}

TEST(operation, a_task_sends_copies_and_waits_for_them)
{
    berth::port port(port_with_workers(1));
    tcp_pair pair = tcp_pair_open(port);
    auto talk = [&]() -> task<> {
        berth_shared *made = nullptr;
        co_await berth::check(berth_shared_create("cd", 2, &made));
        berth::shared_buffer greeting(made);
        co_await berth::check(berth_send_copy(pair.client, "ab", 2));
        co_await berth::check(berth_send_shared(pair.client, greeting));
        co_await berth::wait_queued_below(pair.client, 1);
        CHECK_EQ(berth_handle_queued_bytes(pair.client), 0);
        co_await check_receives(pair.server, "abcd");
    };
    CHECK_OK(berth::wait(port, talk()).status());
}

TEST(operation, a_relay_gives_its_count)
{
    berth::port port(port_with_workers(1));
    tcp_pair pair = tcp_pair_open(port);
    CHECK_EQ(*berth::wait(port, berth::send(pair.client, "abc", 3)), 3);
    CHECK_OK(berth::wait(port, berth::half_close(pair.client)).status());
    CHECK_EQ(*berth::wait(port, berth::relay(pair.server, pair.server, PATIENCE)), 3);
    CHECK_OK(berth::wait(port, check_receives(pair.client, "abc")).status());
}

TEST(operation, a_handle_closes_when_its_task_fails)
{
    berth::port port(port_with_workers(1));
    berth_address address;
    berth::handle listener(tcp_listener_open(port, &address));
    berth::handle client;
    CHECK_OK(berth_tcp_open(port, BERTH_IPV4, client.out()));
    CHECK_OK(berth::wait(port, berth::connect(client, address)).status());
    auto serve = [&]() -> task<> {
        berth::handle socket = co_await berth::accept(listener);
        co_await berth::check(USER_STATUS);
    };
    CHECK_STATUS(berth::wait(port, serve()).status(), USER_STATUS);
    CHECK_OK(berth::wait(port, check_ends(client)).status());
}

TEST(operation, a_pooled_buffer_goes_back_to_its_pool)
{
    berth::port port(port_with_workers(1));
    tcp_pair pair = tcp_pair_open(port);
    berth_buffer_pool *pool = nullptr;
    CHECK_OK(berth_buffer_pool_create(port, 16, 4, &pool));
    CHECK_EQ(*berth::wait(port, berth::send(pair.client, "x", 1)), 1);
    berth::buffer got = *berth::wait(port, berth::recv_pooled(pair.server, pool));
    CHECK_EQ(got.size(), 1);
    CHECK_EQ(got.data()[0], 'x');
    CHECK_EQ(berth_buffer_pool_available(pool), 3);
    got = berth::buffer();
    CHECK_EQ(berth_buffer_pool_available(pool), 4);
}

TEST(operation, a_failure_keeps_its_byte_count)
{
    berth::port port(port_with_workers(1));
    berth::handle socket;
    berth_address address = loopback(BERTH_IPV4, 0);
    CHECK_OK(berth_udp_open(port, BERTH_IPV4, socket.out()));
    CHECK_OK(berth_bind(socket, &address));
    CHECK_OK(berth_local_address(socket, &address));
    CHECK_EQ(*berth::wait(port, berth::send_to(socket, "abc", 3, address)), 3);
    char data[2];
    berth::result<size_t> got = berth::wait(port, berth::recv_from(socket, data, 2, nullptr));
    CHECK_STATUS(got.status(), BERTH_TRUNCATED);
    CHECK_EQ(got.error().bytes, 2);
}

TEST(operation, file_calls_and_the_generic_form_share_a_file)
{
    berth::port port(port_with_workers(1));
    std::string path = temporary_folder() + ("/berth-coroutine-" + std::to_string(process_id()));
    auto use = [&]() -> task<> {
        berth::handle file =
            co_await berth::file_open(path.c_str(), BERTH_FILE_READ | BERTH_FILE_WRITE |
                                                        BERTH_FILE_CREATE | BERTH_FILE_TRUNCATE);
        co_await berth::file_write(file, "ab", 2, 0);
        co_await berth::file_append(file, "c", 1);
        co_await berth::file_flush(file);
        char text[4] = "";
        co_await berth::file_read(file, text, 3, 1);
        CHECK_STR(text, "bc");
        berth::completion sized = co_await berth::operation(
            [&](berth_ticket *t) { return berth_file_size(file, t, nullptr); });
        CHECK_EQ(sized.bytes, 3);
        co_await berth::close(std::move(file));
        co_await berth::operation([&](berth_port *on, berth_ticket *t) {
            return berth_file_remove(on, t, nullptr, path.c_str());
        });
    };
    CHECK_OK(berth::wait(port, use()).status());
    berth::result<berth::handle> again =
        berth::wait(port, berth::file_open(path.c_str(), BERTH_FILE_READ));
    CHECK_STATUS(again.status(), BERTH_NOT_FOUND);
    CHECK(again.error().native_error != 0);
}

TEST(operation, a_refusal_is_the_failure)
{
    berth::port port(port_with_workers(1));
    CHECK_STATUS(berth::wait(port, berth::accept(nullptr)).status(), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth::wait(port, berth::local_connect("")).status(), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth::wait(port, berth::close({})).status(), BERTH_INVALID_ARGUMENT);
}

TEST(operation, the_earliest_timeout_or_deadline_holds)
{
    berth::port port(port_with_workers(1));
    CHECK_STATUS(berth::wait(port, berth::delay(AN_HOUR).timeout(1).timeout(AN_HOUR)).status(),
                 BERTH_TIMED_OUT);
    CHECK_STATUS(berth::wait(port, berth::stop_requested().deadline(berth_now())).status(),
                 BERTH_TIMED_OUT);
    berth_time when = berth_now() + BERTH_MILLISECOND;
    CHECK_OK(berth::wait(port, berth::delay_until(when).timeout(AN_HOUR)).status());
    CHECK_GE(berth_now(), when);
}

TEST(operation, closing_its_owner_cancels_it)
{
    berth::port port(port_with_workers(1));
    berth::handle owner(group_open(port));
    berth::running<> sleeping = berth::start(port, berth::delay(AN_HOUR).owner(owner));
    owner.reset();
    CHECK_STATUS(sleeping.get().status(), BERTH_CANCELLED);
}

TEST(operation, a_job_gives_its_value_from_another_thread)
{
    berth::port port(port_with_workers(1));
    uint64_t thread = *berth::wait(port, berth::job([] { return berth_thread_id(); }));
    CHECK(thread != 0 && thread != berth_thread_id());
}

struct c_frame {
    berth_task task;
};

static BERTH_TASK(fail_in_c, c_frame, frame)
{
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
    return USER_STATUS;
}
BERTH_END

TEST(operation, a_c_task_can_be_called)
{
    berth::port port(port_with_workers(1));
    c_frame frame{};
    CHECK_STATUS(berth::wait(port, berth::call(fail_in_c(&frame))).status(), USER_STATUS);
}
