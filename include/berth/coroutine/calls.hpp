// Each starting call's awaitable: the C function of that name, without its ticket, port or key.
// What a pointer refers to must last until the await is over. files.hpp, layers.hpp and process.hpp
// have the rest.
#ifndef BERTH_COROUTINE_CALLS_HPP
#define BERTH_COROUTINE_CALLS_HPP

#include "../../berth.h"
#include "operation.hpp"

#include <memory>
#include <string_view>

namespace berth
{

// Streams. A transfer gives its size, and a call that makes a handle gives that.

inline auto recv(berth_handle *stream, void *data, size_t size) noexcept
{
    return detail::on_handle<berth_recv, gives_size>(stream, data, size);
}

inline auto recvv(berth_handle *stream, const berth_buffer *buffers, size_t count) noexcept
{
    return detail::on_handle<berth_recvv, gives_size>(stream, buffers, count);
}

inline auto recv_pooled(berth_handle *stream, berth_buffer_pool *pool) noexcept
{
    return operation([=](berth_ticket *t) { return berth_recv_pooled(stream, t, pool); },
                     gives_buffer(pool));
}

inline auto send(berth_handle *stream, const void *data, size_t size) noexcept
{
    return detail::on_handle<berth_send, gives_size>(stream, data, size);
}

inline auto sendv(berth_handle *stream, const berth_buffer *buffers, size_t count) noexcept
{
    return detail::on_handle<berth_sendv, gives_size>(stream, buffers, count);
}

inline auto send_file(berth_handle *stream, const void *head, size_t head_size, berth_handle *file,
                      uint64_t offset, uint64_t length) noexcept
{
    return detail::on_handle<berth_send_file, gives_count>(stream, head, head_size, file, offset,
                                                           length);
}

inline auto relay(berth_handle *from, berth_handle *to, berth_time idle_timeout) noexcept
{
    return detail::on_handle<berth_relay, gives_count>(from, to, idle_timeout);
}

inline auto half_close(berth_handle *stream) noexcept
{
    return detail::on_handle<berth_half_close, gives_nothing>(stream);
}

inline auto wait_queued_below(berth_handle *stream, uint64_t bytes) noexcept
{
    return detail::on_handle<berth_wait_queued_below, gives_nothing>(stream, bytes);
}

inline auto accept(berth_handle *listener) noexcept
{
    return detail::on_handle<berth_accept, gives_handle>(listener);
}

inline auto connect(berth_handle *socket, const berth_address &address) noexcept
{
    return operation([=](berth_ticket *t) { return berth_connect(socket, t, &address); },
                     gives_nothing());
}

inline auto connect_host(const char *host, uint16_t host_port) noexcept
{
    return detail::on_port<berth_connect_host, gives_handle>(host, host_port);
}

inline auto local_connect(const char *name) noexcept
{
    return detail::on_port<berth_local_connect, gives_handle>(name);
}

// It takes the socket, which is closed even if the send is refused.
inline auto send_socket(berth_handle *stream, handle socket) noexcept
{
    return operation(
        [stream, held = std::move(socket)](berth_ticket *t) mutable {
            return detail::let_go_if_taken(held, berth_send_socket(stream, t, held.get()));
        },
        gives_nothing());
}

inline auto recv_socket(berth_handle *stream) noexcept
{
    return detail::on_handle<berth_recv_socket, gives_handle>(stream);
}

// Buffered streams. A read gives a view of the reader's own bytes, which lasts until its next call.

// For an `operation`: the completion's buffer and size.
struct gives_view {
    std::string_view operator()(const berth_completion &done) const noexcept
    {
        return {static_cast<const char *>(done.buffer), static_cast<size_t>(done.bytes)};
    }
};

inline auto reader_read_exact(berth_reader *reader, size_t size) noexcept
{
    return detail::on_handle<berth_reader_read_exact, gives_view>(reader, size);
}

inline auto reader_read_until(berth_reader *reader, const void *delimiter, size_t delimiter_size,
                              size_t limit) noexcept
{
    return detail::on_handle<berth_reader_read_until, gives_view>(reader, delimiter, delimiter_size,
                                                                  limit);
}

inline auto reader_read_line(berth_reader *reader, size_t limit) noexcept
{
    return detail::on_handle<berth_reader_read_line, gives_view>(reader, limit);
}

inline auto reader_fill(berth_reader *reader, size_t size) noexcept
{
    return detail::on_handle<berth_reader_fill, gives_view>(reader, size);
}

inline auto writer_flush(berth_writer *writer) noexcept
{
    return detail::on_handle<berth_writer_flush, gives_size>(writer);
}

// Datagrams. A batch gives its number of them.

inline auto recv_from(berth_handle *socket, void *data, size_t size, berth_address *from) noexcept
{
    return detail::on_handle<berth_recv_from, gives_size>(socket, data, size, from);
}

inline auto send_to(berth_handle *socket, const void *data, size_t size,
                    const berth_address &to) noexcept
{
    return operation([=](berth_ticket *t) { return berth_send_to(socket, t, data, size, &to); },
                     gives_size());
}

inline auto recv_batch(berth_handle *socket, berth_datagram *datagrams, size_t count) noexcept
{
    return detail::on_handle<berth_recv_batch, gives_size>(socket, datagrams, count);
}

inline auto send_batch(berth_handle *socket, const berth_datagram *datagrams, size_t count) noexcept
{
    return detail::on_handle<berth_send_batch, gives_size>(socket, datagrams, count);
}

inline auto recv_batch_info(berth_handle *socket, berth_datagram *datagrams,
                            berth_datagram_info *infos, size_t count) noexcept
{
    return detail::on_handle<berth_recv_batch_info, gives_size>(socket, datagrams, infos, count);
}

inline auto send_batch_info(berth_handle *socket, const berth_datagram *datagrams,
                            const berth_datagram_info *infos, size_t count) noexcept
{
    return detail::on_handle<berth_send_batch_info, gives_size>(socket, datagrams, infos, count);
}

// Names and addresses. Each gives its number of entries, or the length of the name.

inline auto resolve(const char *host, uint16_t host_port, berth_address *addresses,
                    size_t capacity) noexcept
{
    return detail::on_port<berth_resolve, gives_size>(host, host_port, addresses, capacity);
}

inline auto resolve_address(const berth_address &address, char *name, size_t size) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) {
            return berth_resolve_address(on, t, nullptr, &address, name, size);
        },
        gives_size());
}

inline auto interface_list(berth_interface *entries, size_t capacity) noexcept
{
    return detail::on_port<berth_interface_list, gives_size>(entries, capacity);
}

// What other code owns.

inline auto wait_readable(berth_handle *foreign) noexcept
{
    return detail::on_handle<berth_wait_readable, gives_nothing>(foreign);
}

inline auto wait_writable(berth_handle *foreign) noexcept
{
    return detail::on_handle<berth_wait_writable, gives_nothing>(foreign);
}

// It needs <berth/win32.h>.
template <class Function>
auto win32_call(berth_handle *target, Function *function, void *argument) noexcept
{
    return operation(
        [=](berth_ticket *t) { return berth_win32_call(target, t, function, argument); },
        gives_count());
}

// Calls `announce(berth_ticket *, berth_id)` with what berth_complete needs, and gives the `bytes`
// of that. The ticket lasts only until the await is over, which a cancel or a deadline can bring.
template <class Announce> auto pend(Announce announce) noexcept
{
    return operation(
        [tell = std::move(announce)](berth_port *on, berth_ticket *t) mutable {
            berth_id id{};
            berth_status status = berth_pend(on, berth_with_id(t, &id), nullptr);
            if (status == BERTH_OK)
                tell(t, id);
            return status;
        },
        gives_count());
}

// Events, mutexes, semaphores and channels.

namespace detail
{

struct unlocker {
    void operator()(berth_mutex *mutex) const noexcept
    {
        berth_mutex_unlock(mutex);
    }
};

} // namespace detail

// Holds a berth_mutex until it is reset or destroyed, so also if a later await ends the task.
struct [[nodiscard]] mutex_guard : std::unique_ptr<berth_mutex, detail::unlocker> {
    using unique_ptr::unique_ptr;
};

inline auto mutex_lock(berth_mutex *mutex) noexcept
{
    return operation(
        [=](berth_port *on, berth_ticket *t) { return berth_mutex_lock(on, t, nullptr, mutex); },
        [=](const berth_completion &) noexcept { return mutex_guard(mutex); });
}

inline auto event_wait(berth_event *event) noexcept
{
    return detail::on_port<berth_event_wait, gives_nothing>(event);
}

inline auto semaphore_acquire(berth_semaphore *semaphore) noexcept
{
    return detail::on_port<berth_semaphore_acquire, gives_nothing>(semaphore);
}

inline auto channel_send(berth_channel *channel, const void *item) noexcept
{
    return detail::on_port<berth_channel_send, gives_nothing>(channel, item);
}

inline auto channel_recv(berth_channel *channel, void *item) noexcept
{
    return detail::on_port<berth_channel_recv, gives_nothing>(channel, item);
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
    return detail::on_port<berth_timer, gives_nothing>(time);
}

// Waits until a berth_now reading.
inline auto delay_until(berth_time when) noexcept
{
    return detail::on_port<berth_timer_at, gives_nothing>(when);
}

// Gives the number of the period.
inline auto timer_every(berth_time origin, berth_time period) noexcept
{
    return detail::on_port<berth_timer_every, gives_count>(origin, period);
}

// Goes to the back of the queue.
inline auto yield() noexcept
{
    return detail::on_port<berth_post, gives_nothing>(uint64_t{0});
}

// The same, where a shutdown must not refuse it.
inline auto resume() noexcept
{
    return detail::on_port<berth_resume, gives_nothing>(uint64_t{0});
}

inline auto stop_requested() noexcept
{
    return detail::on_port<berth_stop_requested, gives_nothing>();
}

inline auto signal_wait(int number) noexcept
{
    return detail::on_port<berth_signal_wait, gives_nothing>(number);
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
