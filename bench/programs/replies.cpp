// berth-replies-cpp: berth-replies --tasks 1, with a C++20 coroutine for each connection.
#include <berth/coroutine.hpp>

extern "C" {
#define _Noreturn [[noreturn]] // NOLINT(bugprone-reserved-identifier): C's own word
#include "replies.h"
#undef _Noreturn
}

namespace
{

members room;
uint32_t fans_out;

berth::task<> serve(berth::handle socket)
{
    size_t number = members_add(&room, socket.get());
    chunk input;
    while (auto size = co_await berth::recv(socket, input.data, sizeof input.data).attempt())
        replies_copy(&room, fans_out, number, input.data, *size);
    room.all[number] = nullptr;
}

void welcome(berth_handle *socket)
{
    berth::detach(berth_handle_port(socket), serve(berth::handle(socket)),
                  [](const berth::failure &) {});
}

} // namespace

int main(int argc, char **argv)
{
    const example_option options[] = {REPLIES_FAN_OUT_OPTION(fans_out), {}};
    bench_parse("berth-replies-cpp", "Passes on each 64 bytes with a copy of their own.", options,
                argc, argv);
    berth_port *port = nullptr;
    berth_port_options settings{};
    settings.size = sizeof settings;
    settings.concurrency = 1;
    bench_check(berth_port_create(&settings, &port), "cannot create the port");
    berth_handle *listener = example_listen(port, "127.0.0.1", 0);
    example_accept(listener, welcome);
    example_announce(listener);
    return berth_port_run(port) != BERTH_OK;
}
