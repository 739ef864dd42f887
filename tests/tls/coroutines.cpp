// TLS on owned handles. coroutines_test.c runs this, since the test macros here are C.
#include <berth/coroutine.hpp>
#include <berth/tls.h>

extern "C" berth_status converse_in_coroutines(berth_handle *listener, uint16_t host_port,
                                               berth_tls *client, berth_tls *server,
                                               const char *host);

static berth::task<> serve(berth_handle *listener, berth_tls *server)
{
    berth::handle socket = co_await berth::accept(listener);
    berth::handle secured = co_await berth::tls_accept(server, std::move(socket));
    co_await berth::send(secured, "x", 1);
    co_await berth::close_draining(std::move(secured), BERTH_FOREVER);
}

// The C call, as people would write it. The socket's variable outlasts the secured stream.
static berth::task<> ask_plainly(uint16_t host_port, berth_tls *client, const char *host)
{
    berth::handle socket = co_await berth::connect_host("127.0.0.1", host_port);
    berth::handle secured;
    co_await berth::check(berth_tls_connect(client, socket, host, secured.out()));
    char got = 0;
    co_await berth::recv(secured, &got, 1);
    co_await berth::close(std::move(secured));
    co_await berth::check(got == 'x' && !socket.get() ? BERTH_OK : BERTH_TASK_FAILED);
}

static berth::task<> ask(uint16_t host_port, berth_tls *client, const char *host)
{
    berth::handle socket = co_await berth::connect_host("127.0.0.1", host_port);
    berth::handle secured = co_await berth::tls_connect(client, std::move(socket), host);
    char got = 0;
    co_await berth::recv(secured, &got, 1);
}

berth_status converse_in_coroutines(berth_handle *listener, uint16_t host_port, berth_tls *client,
                                    berth_tls *server, const char *host)
{
    berth_port *port = berth_handle_port(listener);
    berth_status status = BERTH_OK;
    for (auto *asker : {ask, ask_plainly}) {
        berth::running<> serving = berth::start(port, serve(listener, server));
        status = status ? status : berth::wait(port, asker(host_port, client, host)).status();
    }
    return status;
}
