// The peer on Asio of berth-posts, and of berth-calls' posts, rooms and locks. The context is told
// how many threads run it, which for one thread lets posts skip the shared queue.
#include "peer.hpp"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace
{

struct alignas(128) chain {
    uint64_t posts = 0;
    std::promise<void> ended;
};

asio::io_context *context;
std::vector<asio::strand<asio::io_context::executor_type>> strands;
berth_time turn_end;
uint32_t depth = POST_CHAINS, locks;

void take_locks()
{
    alignas(128) static std::mutex lock;
    static volatile uint64_t guarded;
    for (int i = 0; i < LOCKS_PER_POST; i++) {
        std::lock_guard held(lock);
        guarded = guarded + 1;
    }
}

template <class Executor> void repost(Executor &on, chain &c)
{
    asio::post(on, [&on, &c] {
        if (locks)
            take_locks();
        if (++c.posts % POSTS_PER_LOOK == 0 && berth_now() >= turn_end)
            c.ended.set_value();
        else
            repost(on, c);
    });
}

uint64_t posts_turn(berth_time end)
{
    static chain chains[POST_CHAINS];
    std::future<void> ends[POST_CHAINS];
    turn_end = end;
    for (size_t i = 0; i < depth; i++) {
        chains[i] = chain();
        ends[i] = chains[i].ended.get_future();
        if (strands.empty())
            repost(*context, chains[i]);
        else
            repost(strands[i % strands.size()], chains[i]);
    }
    uint64_t posts = 0;
    for (size_t i = 0; i < depth; i++) {
        ends[i].wait();
        posts += chains[i].posts;
    }
    return posts;
}

} // namespace

int main(int argc, char **argv)
{
    uint32_t threads = 1, rooms = 0;
    const example_option options[] = {
        {"--threads N", "threads that run handlers (default 1)", &threads, 1, 1024, nullptr},
        {"--depth N", "chains (default 64)", &depth, 1, POST_CHAINS, nullptr},
        {"--rooms N", "strands that the posts are spread over (default 0)", &rooms, 0, 512,
         nullptr},
        {"--locks N", "1 has each handler take a std::mutex 64 times", &locks, 0, 1, nullptr},
        BENCH_SECONDS_OPTION,
        {}};
    bench_parse("asio-posts", "Runs chains of asio::post.", options, argc, argv);
    try {
        context = new asio::io_context(static_cast<int>(threads));
        [[maybe_unused]] auto work = asio::make_work_guard(*context);
        while (strands.size() < rooms)
            strands.push_back(asio::make_strand(*context));
        for (uint32_t i = 0; i < threads; i++)
            std::thread([] { context->run(); }).detach();
        bench_take_turns(posts_turn, "posts");
        std::quick_exit(0);
    } catch (const std::exception &error) {
        bench_fail("%s", error.what());
    }
}
