/* What a child has used. */
#include "children.h"
#include "probes.h"

#include <stdlib.h>

static berth_usage usage_of(berth_port *port, berth_process_options options)
{
    struct child child = spawn(port, options);
    CHECK_EQ(exit_of(child.process), 0);
    berth_usage usage;
    CHECK_OK(berth_process_usage(child.process, &usage));
    return usage;
}

TEST(usage, is_known_once_the_child_has_ended)
{
    berth_port *port = port_with_workers(1);
    struct child child = spawn_ready(port, OPTIONS(PUPPET("sleep")), 1);
    berth_usage usage = {.peak_memory = 1};
    CHECK_STATUS(berth_process_usage(child.process, &usage), BERTH_IN_USE);
    CHECK_EQ(usage.peak_memory, 0);
    CHECK_STATUS(berth_process_usage(child.output, &usage), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_ALONE));
    CHECK_EQ(exit_of(child.process), KILLED);
    berth_status status = berth_process_usage(child.process, &usage);
    if (status != BERTH_ACCESS_DENIED || !lack_of(USAGE_AFTER_EXIT))
        CHECK_OK(status);
    CHECK_STATUS(berth_process_usage(child.process, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_port_destroy(port));
}

TEST(usage, is_that_of_each_child_by_itself)
{
    need_behaviour(USAGE_AFTER_EXIT);
    berth_port *port = port_with_workers(1);
    for (uint32_t flags = 0; flags <= BERTH_PROCESS_GROUP; flags += BERTH_PROCESS_GROUP) {
        berth_usage busy = usage_of(port, OPTIONS(PUPPET("use", "256"), .flags = flags));
        berth_usage idle = usage_of(port, OPTIONS(PUPPET("exit", "0"), .flags = flags));
        CHECK_GE(busy.user_time + busy.system_time, 90 * BERTH_MILLISECOND);
        CHECK_LE(idle.user_time + idle.system_time, busy.user_time + busy.system_time - 1);
        CHECK_GE(busy.peak_memory, 250 * MIB);
        CHECK_LE(busy.peak_memory, 300 * MIB);
        CHECK(!busy.peak_is_bound);
        CHECK_LE(idle.peak_memory, 250 * MIB);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(usage, does_not_pass_the_parents_memory_off_as_the_childs)
{
    need_behaviour(USAGE_AFTER_EXIT);
    enum { SIZE = 64 * MIB };
    volatile char *memory = malloc(SIZE);
    CHECK(memory);
    for (size_t at = 0; at < SIZE; at += 1024)
        memory[at] = 1;
    berth_port *port = port_with_workers(1);
    berth_usage usage = usage_of(port, OPTIONS(PUPPET("exit", "0")));
    CHECK(usage.peak_is_bound || usage.peak_memory < SIZE / 2);
    free((void *)memory);
    CHECK_OK(berth_port_destroy(port));
}
