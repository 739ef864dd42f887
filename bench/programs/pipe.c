/* berth-pipe: writes a message to a pipe, and the next when it has read that one. */
#include "driver.h"

static berth_port *port;
static berth_handle *reader, *writer;

static uint64_t turn(berth_time end)
{
    static char sent[BENCH_MESSAGE_SIZE], received[BENCH_MESSAGE_SIZE];
    berth_ticket sending = {0}, receiving = {0};
    berth_completion batch[BERTH_BATCH_MAX];
    uint64_t count = 0;
    driver_enter(port);
    do {
        bench_check(berth_send(writer, &sending, sent, sizeof sent), "cannot write");
        bench_check(berth_recv(reader, &receiving, received, sizeof received), "cannot read");
        for (size_t due = 2; due;) {
            size_t fetched = driver_wait(port, batch);
            for (size_t i = 0; i < fetched; i++, due--) {
                if (batch[i].status != BERTH_OK || batch[i].bytes != sizeof sent)
                    bench_fail("a message did not pass whole");
            }
        }
    } while (++count % 256 || berth_now() < end);
    berth_port_leave(port);
    return count;
}

int main(int argc, char **argv)
{
    bench_parse("berth-pipe", "Passes 64 bytes at a time through a pipe.",
                (example_option[]){BENCH_SECONDS_OPTION, {0}}, argc, argv);
    port = driver_open();
    bench_check(berth_pipe_open(port, &reader, &writer), "cannot make a pipe");
    bench_take_turns(turn, "messages");
    return 0;
}
