// berth-calls' chains as C++20 coroutines, with each call's named awaitable.
#include <berth/coroutine.hpp>

#include <vector>

extern "C" {
#define _Noreturn [[noreturn]] // NOLINT(bugprone-reserved-identifier): C's own word
#include "calls.h"
#undef _Noreturn
}

namespace
{

std::vector<berth::running<>> started;

template <class Call> berth::task<> repeat(call_chain *c, Call call)
{
    do
        (void)co_await call();
    while (calls_go_on(c));
}

template <class Call, class Undo> berth::task<> alternate(call_chain *c, Call call, Undo undo)
{
    do {
        co_await call();
        calls_go_on(c);
        co_await undo();
    } while (calls_go_on(c));
}

berth::task<> open_and_close(call_chain *c)
{
    do {
        berth::handle file = co_await berth::file_open(c->paths->file, BERTH_FILE_READ);
        calls_go_on(c);
        co_await berth::close(std::move(file));
    } while (calls_go_on(c));
}

berth::task<> send_and_receive(call_chain *c)
{
    do {
        co_await berth::send_to(c->file, c->data, calls.size, c->addresses[0]);
        co_await berth::recv_from(c->file, c->data, calls.size, &c->addresses[1]);
    } while (calls_go_on(c));
}

berth::task<> list(call_chain *c)
{
    do {
        berth::handle directory = co_await berth::file_open(calls.listed, BERTH_FILE_DIRECTORY);
        co_await berth::directory_list(directory.get(), c->entries, CALL_LISTED, 0);
        auto rest =
            co_await berth::directory_list(directory.get(), c->entries, CALL_LISTED, 0).attempt();
        if (rest.status() != BERTH_END_OF_STREAM)
            bench_fail("a listing did not end");
        co_await berth::close(std::move(directory));
    } while (calls_go_on(c));
}

berth::task<> spawn_and_wait(call_chain *c)
{
    do {
        berth::process child = co_await berth::process_spawn(calls_child);
        co_await berth::process_wait(child.opened.get());
        co_await berth::close(std::move(child.opened));
    } while (calls_go_on(c));
}

berth::task<> keep_calling(call_chain *c)
{
    using namespace berth;
    const call_paths *at = c->paths;
    switch (calls.kind) {
    case CALL_JOB:
        return repeat(c, [] { return job([] { calls_work(); }); });
    case CALL_DESCRIBE:
        return repeat(c, [=] { return file_describe(at->file, 0, &c->info); });
    case CALL_OPEN:
        return open_and_close(c);
    case CALL_SIZE:
        return repeat(c, [=] { return file_size(c->file, &c->info); });
    case CALL_RENAME:
        return alternate(
            c, [=] { return file_rename(at->file, at->unused); },
            [=] { return file_rename(at->unused, at->file); });
    case CALL_DIRECTORY:
        return alternate(
            c, [=] { return directory_create(at->unused, 0700); },
            [=] { return directory_remove(at->unused); });
    case CALL_LINK:
        return repeat(c, [=] { return link_read(at->link, c->target, sizeof c->target); });
    case CALL_RESOLVE:
        return repeat(c, [=] { return resolve(CALL_HOST, 80, c->addresses, CALL_ADDRESSES); });
    case CALL_READ:
        return repeat(c, [=] { return file_read(c->file, c->data, calls.size, 0); });
    case CALL_WRITE:
        return repeat(c, [=] { return file_write(c->file, c->data, calls.size, 0); });
    case CALL_FLUSH:
        return repeat(c, [=] { return file_flush_data(c->file); });
    case CALL_TIMER:
        return repeat(c, [] { return delay(BERTH_MILLISECOND); });
    case CALL_COPY:
        return alternate(
            c, [=] { return file_copy(at->file, at->unused); },
            [=] { return file_remove(at->unused); });
    case CALL_FILE_LOCK:
        return alternate(
            c, [=] { return file_lock(c->file, 0, 1, 0); },
            [=] { return file_unlock(c->file, 0, 1); });
    case CALL_WATCH:
        return repeat(c, [=] {
            calls_cause(at);
            return watch_read(c->file, &c->change, 1);
        });
    case CALL_SIGNAL:
        return repeat(c, [=] {
            calls_cause(at);
            return signal_wait(at->signal);
        });
    case CALL_DATAGRAM:
        return send_and_receive(c);
    case CALL_LIST:
        return list(c);
    case CALL_SPAWN:
        return spawn_and_wait(c);
    case CALL_MUTEX:
        return repeat(c, [=] { return mutex_lock(c->mutex); });
    case CALL_SEMAPHORE:
        return repeat(c, [=] { return semaphore_acquire(c->semaphore); });
    case CALL_EVENT:
        return repeat(c, [=] { return event_wait(c->event); });
    case CALL_CHANNEL:
        return alternate(
            c, [=] { return channel_send(c->channel, c->data); },
            [=] { return channel_recv(c->channel, c->data); });
    default:
        return repeat(c, [] { return yield(); });
    }
}

} // namespace

void calls_start_coroutine(berth_port *port, call_chain *chain)
{
    started.push_back(berth::start(port, keep_calling(chain)));
}

void calls_await_coroutines()
{
    for (berth::running<> &chain : started)
        bench_check(chain.get().status(), "a call failed");
    started.clear();
}
