// Layered streams and TLS, with the stream beneath changing hands. What names TLS needs
// <berth/tls.h> where it is used, and not before this header.
#ifndef BERTH_COROUTINE_LAYERS_HPP
#define BERTH_COROUTINE_LAYERS_HPP

#include "../layer.h"
#include "../local.h"
#include "operation.hpp"
#include "task.hpp"

#include <concepts>

struct berth_tls;

namespace berth::detail
{

// A const one is matched too, so that it fails to compile instead of converting to its pointer.
template <class H>
concept some_handle = std::same_as<std::remove_cvref_t<H>, handle>;

} // namespace berth::detail

// Given a berth::handle, the C calls that take over a stream or socket leave it empty when they
// succeed, and as it was when they do not.

// Takes over `stream`.
template <berth::detail::some_handle H>
berth_status berth_layer_open(H &&stream, const berth_layer *layer, void *state,
                              const berth_layer_options *options, berth_handle **layered) noexcept
{
    return berth::detail::let_go_if_taken(
        stream, berth_layer_open(stream.get(), layer, state, options, layered));
}

// Takes over `stream`.
template <berth::detail::some_handle H>
berth_status berth_tls_connect(berth_tls *client, H &&stream, const char *host,
                               berth_handle **secured) noexcept
{
    return berth::detail::let_go_if_taken(stream,
                                          berth_tls_connect(client, stream.get(), host, secured));
}

// Takes over `stream`.
template <berth::detail::some_handle H>
berth_status berth_tls_accept(berth_tls *server, H &&stream, berth_handle **secured) noexcept
{
    return berth::detail::let_go_if_taken(stream, berth_tls_accept(server, stream.get(), secured));
}

// Takes over `stream`.
template <berth::detail::some_handle H>
berth_status berth_tls_accept_after(berth_tls *server, H &&stream, const void *received,
                                    size_t size, berth_handle **secured) noexcept
{
    return berth::detail::let_go_if_taken(
        stream, berth_tls_accept_after(server, stream.get(), received, size, secured));
}

// Takes over `socket`.
template <berth::detail::some_handle H>
berth_status berth_send_socket(berth_handle *stream, berth_ticket *ticket, H &&socket) noexcept
{
    return berth::detail::let_go_if_taken(socket, berth_send_socket(stream, ticket, socket.get()));
}

namespace berth
{

inline auto wait_handshake(berth_handle *layered) noexcept
{
    return detail::on_handle<berth_wait_handshake, gives_nothing>(layered);
}

// Takes the stream, and gives the secured one once its handshake has succeeded. After a failure
// both are closed.
template <std::same_as<handle> H>
task<handle> tls_connect(berth_tls *client, H stream, const char *host)
{
    handle secured;
    co_await check(berth_tls_connect(client, stream, host, secured.out()));
    co_await wait_handshake(secured);
    co_return secured;
}

// As tls_connect, for a server.
template <std::same_as<handle> H> task<handle> tls_accept(berth_tls *server, H stream)
{
    handle secured;
    co_await check(berth_tls_accept(server, stream, secured.out()));
    co_await wait_handshake(secured);
    co_return secured;
}

} // namespace berth

#endif
