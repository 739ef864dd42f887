// berth-echo-cpp: berth-echo, with a C++20 coroutine for each connection.
#include "example.hpp"

#include <berth/coroutine.hpp>

namespace
{

// What a connection is sending back. It is copied out of a pool that runs low, so that clients
// which never read cannot take every buffer.
struct reply : echo_data {
    reply() : echo_data{}
    {
    }
    reply(const reply &) = delete;
    ~reply()
    {
        echo_data_drop(this);
    }

    berth_status hold(berth::buffer received)
    {
        size_t count = received.size();
        return echo_data_hold(this, received.release(), count);
    }
};

// The first await that fails ends the task, and the destructors close the connection.
berth::task<> echo(berth::handle socket)
{
    reply data;
    for (;;) {
        berth::buffer received = co_await berth::recv_pooled(socket, echo_data_pool(&data));
        co_await berth::check(data.hold(std::move(received)));
        co_await berth::send(socket, data.bytes, data.size);
        echo_data_drop(&data);
    }
}

// A client may leave at any time and in any manner, and a shutdown cancels every task.
void report_connection(const berth::failure &error)
{
    if (error.status == BERTH_NO_MEMORY)
        example_warn(error.status, "dropped a connection");
}

// berth pauses before it reports a lack of descriptors, so accepting again at once is safe.
berth::task<> accept_clients(berth_handle *listener)
{
    for (;;) {
        berth::result<berth::handle> socket = co_await berth::accept(listener).attempt();
        if (socket)
            co_await berth::spawn(echo(*std::move(socket)), report_connection);
        else if (socket.status() != BERTH_CANCELLED)
            example_warn(socket.status(), "cannot accept");
    }
}

void report_listener(const berth::failure &error)
{
    if (error.status != BERTH_SHUT_DOWN)
        example_check(error.status, "cannot accept");
}

} // namespace

static int run_server(int argc, char **argv)
{
    const char *host = "127.0.0.1";
    uint32_t host_port = 0;
    berth_port_options settings{};
    settings.size = sizeof settings;
    const example_option options[] = {
        EXAMPLE_HOST_OPTION(&host),
        EXAMPLE_PORT_OPTION(&host_port),
        EXAMPLE_THREADS_OPTION(&settings.concurrency),
        {},
    };
    example_parse("berth-echo-cpp", "Sends back whatever a TCP client sends.", options, argc, argv);

    berth_port *port = nullptr;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    echo_buffers_create(port);
    berth_handle *listener = example_listen(port, host, host_port);
    berth::detach(port, accept_clients(listener), report_listener);
    return example_serve(listener, nullptr);
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}
