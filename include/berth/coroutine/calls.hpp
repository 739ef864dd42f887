// Short names for the usual calls. Each is the C function of that name, without its ticket, port or
// key. What a pointer refers to must last until the await is over.
#ifndef BERTH_COROUTINE_CALLS_HPP
#define BERTH_COROUTINE_CALLS_HPP

#include "../../berth.h"
#include "operation.hpp"

namespace berth
{

// Streams and datagrams. A transfer gives its size, and a call that makes a handle gives that.

inline auto recv(berth_handle *stream, void *data, size_t size) noexcept
{
    return operation([=](berth_ticket *t) { return berth_recv(stream, t, data, size); },
                     gives_size());
}

inline auto recv_pooled(berth_handle *stream, berth_buffer_pool *pool) noexcept
{
    return operation([=](berth_ticket *t) { return berth_recv_pooled(stream, t, pool); },
                     gives_buffer(pool));
}

inline auto send(berth_handle *stream, const void *data, size_t size) noexcept
{
    return operation([=](berth_ticket *t) { return berth_send(stream, t, data, size); },
                     gives_size());
}

inline auto sendv(berth_handle *stream, const berth_buffer *buffers, size_t count) noexcept
{
    return operation([=](berth_ticket *t) { return berth_sendv(stream, t, buffers, count); },
                     gives_size());
}

inline auto relay(berth_handle *from, berth_handle *to, berth_time idle_timeout) noexcept
{
    return operation([=](berth_ticket *t) { return berth_relay(from, t, to, idle_timeout); },
                     [](const berth_completion &done) noexcept { return done.bytes; });
}

inline auto half_close(berth_handle *stream) noexcept
{
    return operation([=](berth_ticket *t) { return berth_half_close(stream, t); }, gives_nothing());
}

inline auto wait_queued_below(berth_handle *stream, uint64_t bytes) noexcept
{
    return operation([=](berth_ticket *t) { return berth_wait_queued_below(stream, t, bytes); },
                     gives_nothing());
}

inline auto accept(berth_handle *listener) noexcept
{
    return operation([=](berth_ticket *t) { return berth_accept(listener, t); }, gives_handle());
}

inline auto connect(berth_handle *socket, const berth_address &address) noexcept
{
    return operation([=](berth_ticket *t) { return berth_connect(socket, t, &address); },
                     gives_nothing());
}

inline auto connect_host(const char *host, uint16_t host_port) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) {
            return berth_connect_host(on, t, nullptr, host, host_port);
        },
        gives_handle());
}

inline auto local_connect(const char *name) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) { return berth_local_connect(on, t, nullptr, name); },
        gives_handle());
}

inline auto recv_from(berth_handle *socket, void *data, size_t size, berth_address *from) noexcept
{
    return operation([=](berth_ticket *t) { return berth_recv_from(socket, t, data, size, from); },
                     gives_size());
}

inline auto send_to(berth_handle *socket, const void *data, size_t size,
                    const berth_address &to) noexcept
{
    return operation([=](berth_ticket *t) { return berth_send_to(socket, t, data, size, &to); },
                     gives_size());
}

// Files.

inline auto file_open(const char *path, uint32_t flags) noexcept
{
    return operation([=](berth_port *on,
                         berth_ticket *t) { return berth_file_open(on, t, nullptr, path, flags); },
                     gives_handle());
}

inline auto file_read(berth_handle *file, void *data, size_t size, uint64_t offset) noexcept
{
    return operation([=](berth_ticket *t) { return berth_file_read(file, t, data, size, offset); },
                     gives_size());
}

inline auto file_write(berth_handle *file, const void *data, size_t size, uint64_t offset) noexcept
{
    return operation([=](berth_ticket *t) { return berth_file_write(file, t, data, size, offset); },
                     gives_size());
}

inline auto file_append(berth_handle *file, const void *data, size_t size) noexcept
{
    return operation([=](berth_ticket *t) { return berth_file_append(file, t, data, size); },
                     gives_size());
}

inline auto file_flush(berth_handle *file) noexcept
{
    return operation([=](berth_ticket *t) { return berth_file_flush(file, t); }, gives_nothing());
}

inline auto file_flush_data(berth_handle *file) noexcept
{
    return operation([=](berth_ticket *t) { return berth_file_flush_data(file, t); },
                     gives_nothing());
}

inline auto file_write_durable(berth_handle *file, const void *data, size_t size,
                               uint64_t offset) noexcept
{
    return operation(
        [=](berth_ticket *t) { return berth_file_write_durable(file, t, data, size, offset); },
        gives_size());
}

// Closing. These take the handle, and are shielded, so they work in a task that was cancelled.

namespace detail
{

template <class Close> auto closing(handle closed, Close call) noexcept
{
    auto made = operation([held = std::move(closed),
                           call](berth_ticket *t) mutable { return call(held.release(), t); },
                          gives_nothing());
    made.how.options = BERTH_AWAIT_SHIELDED;
    return made;
}

} // namespace detail

// Closes the handle, and waits for that to complete.
inline auto close(handle closed) noexcept
{
    return detail::closing(std::move(closed), berth_close);
}

inline auto close_draining(handle closed, berth_time timeout) noexcept
{
    return detail::closing(std::move(closed), [=](berth_handle *raw, berth_ticket *t) {
        return berth_close_draining(raw, t, timeout);
    });
}

// Time and scheduling.

// Waits for a length of time.
inline auto delay(berth_time time) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) { return berth_timer(on, t, nullptr, time); },
        gives_nothing());
}

// Waits until a berth_now reading.
inline auto delay_until(berth_time when) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) { return berth_timer_at(on, t, nullptr, when); },
        gives_nothing());
}

// Goes to the back of the queue.
inline auto yield() noexcept
{
    return operation([](berth_port *on, berth_ticket *t) { return berth_post(on, t, nullptr, 0); },
                     gives_nothing());
}

inline auto stop_requested() noexcept
{
    return operation(
        [](berth_port *on, berth_ticket *t) { return berth_stop_requested(on, t, nullptr); },
        gives_nothing());
}

// Goes on in `destination`, or on a worker if it is null.
inline auto switch_to(berth_context *destination) noexcept
{
    return with_self([=](berth_task *self) { return berth_task_switch(self, destination); },
                     gives_nothing());
}

// Gives the `bytes` that the promise is completed with.
inline auto promised(berth_promise *promise, berth_time timeout = BERTH_FOREVER) noexcept
{
    return with_self([=](berth_task *self) { return berth_promise_await(self, promise, timeout); },
                     [](const berth_completion &done) { return done.bytes; });
}

// Runs a task that is written in C, and has been readied, as a child.
inline auto call(berth_task *child) noexcept
{
    return with_self([=](berth_task *self) { return berth_task_call(self, child); },
                     gives_nothing());
}

} // namespace berth

#endif
