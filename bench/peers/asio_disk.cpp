// berth-disk's peer on Asio's io_uring backend. Asio gives the ring one operation of a file object
// at a time, so each place has an object of its own.
#include "peer.hpp"

#include <asio/io_context.hpp>
#include <asio/random_access_file.hpp>
#include <vector>

namespace
{

asio::io_context *context;
std::vector<asio::random_access_file> *files;

void start(size_t place)
{
    uint64_t offset = 0;
    if (!disk_next(place, &offset))
        return;
    auto block = asio::buffer(disk_blocks[place]);
    auto on_transferred = [place](asio::error_code error, size_t bytes) {
        disk_verify(place, error ? -1 : static_cast<int64_t>(bytes));
        start(place);
    };
    if (disk.writes)
        (*files)[place].async_write_some_at(offset, block, on_transferred);
    else
        (*files)[place].async_read_some_at(offset, block, on_transferred);
}

uint64_t turn(berth_time end)
{
    context->restart();
    return disk_turn(end, start, [] { context->run(); });
}

} // namespace

int main(int argc, char **argv)
{
    disk_prepare("asio-disk", {}, argc, argv);
    try {
        context = new asio::io_context(ASIO_CONCURRENCY_HINT_UNSAFE);
        files = new std::vector<asio::random_access_file>;
        for (uint32_t place = 0; place < disk.depth; place++)
            files->emplace_back(*context, disk_open());
        disk_take_turns(turn);
    } catch (const std::exception &error) {
        bench_fail("%s", error.what());
    }
}
