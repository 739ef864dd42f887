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
