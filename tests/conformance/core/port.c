/* Making a port: its options, and what it says about itself. */
#include "fixtures.h"

#include <stdlib.h>
#include <string.h>

static berth_status try_options(const berth_port_options *options)
{
    berth_port *port = NULL;
    berth_status status = berth_port_create(options, &port);
    CHECK((status == BERTH_OK) == (port != NULL));
    CHECK_OK(berth_port_destroy(port));
    return status;
}

#define TRY(...) try_options(&(berth_port_options){.size = sizeof(berth_port_options), __VA_ARGS__})

TEST(port, null_options_mean_the_defaults)
{
    berth_port *port = NULL;
    CHECK_OK(berth_port_create(NULL, &port));
    CHECK_EQ(berth_port_concurrency(port), usable_processors());
    CHECK(berth_port_backend_reason(port)[0]);
    CHECK(on_windows() ? backend_is(port, "iocp")
                       : backend_is(port, "io_uring") || backend_is(port, "epoll"));
    CHECK_OK(berth_port_destroy(port));
}

TEST(port, uses_the_backend_that_the_environment_names)
{
    const char *name = getenv("BERTH_BACKEND");
    if (!name) {
        name = on_windows() ? "iocp" : "epoll";
        set_environment("BERTH_BACKEND", name);
    }
    berth_port *port = port_create(1);
    CHECK_STR(berth_port_backend(port), name);
    CHECK_OK(berth_port_destroy(port));
}

TEST(port, default_concurrency_is_the_processors_this_process_may_use)
{
    use_one_processor();
    berth_port *port = port_create(0);
    CHECK_EQ(berth_port_concurrency(port), 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(port, takes_every_concurrency_value_up_to_the_limit)
{
    const unsigned values[] = {1, 3, BERTH_CONCURRENCY_MAX};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        berth_port *port = port_create(values[i]);
        CHECK_EQ(berth_port_concurrency(port), values[i]);
        CHECK_OK(berth_port_destroy(port));
    }
}

TEST(port, refuses_options_out_of_range)
{
    CHECK_STATUS(berth_port_create(NULL, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(.concurrency = BERTH_CONCURRENCY_MAX + 1), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(.max_work_threads = BERTH_THREADS_MAX + 1), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(.min_work_threads = 3, .max_work_threads = 2), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(TRY(.backend = "kqueue"), BERTH_INVALID_ARGUMENT);
}

TEST(port, another_systems_backend_is_not_supported)
{
    CHECK_STATUS(TRY(.backend = on_windows() ? "epoll" : "iocp"), BERTH_NOT_SUPPORTED);
}

TEST(port, backend_option_overrides_the_environment)
{
    set_environment("BERTH_BACKEND", "kqueue");
    CHECK_STATUS(try_options(NULL), BERTH_INVALID_ARGUMENT);
    CHECK_OK(TRY(.backend = on_windows() ? "iocp" : "epoll"));
}

TEST(port, options_of_an_older_program_are_read_only_as_far_as_their_size)
{
    berth_port_options options;
    memset(&options, 0xff, sizeof options);
    options.size = offsetof(berth_port_options, min_work_threads);
    options.backend = NULL;
    options.concurrency = 3;
    berth_port *port = NULL;
    CHECK_OK(berth_port_create(&options, &port));
    CHECK_EQ(berth_port_concurrency(port), 3);
    CHECK_OK(berth_port_destroy(port));
}

TEST(port, options_of_a_newer_program_are_taken_if_the_new_fields_are_defaults)
{
    struct {
        berth_port_options known;
        uint64_t added;
    } options = {.known = {.size = sizeof options}};
    CHECK_OK(try_options(&options.known));
    options.added = 1;
    CHECK(try_options(&options.known) != BERTH_OK);
}

TEST(port, options_without_a_size_are_refused_rather_than_ignored)
{
    CHECK_STATUS(try_options(&(berth_port_options){.concurrency = 2}), BERTH_INVALID_ARGUMENT);
}

TEST(port, traits_follow_the_backend)
{
    set_environment("BERTH_DISABLE", NULL);
    berth_port *port = port_create(1);
    CHECK(berth_port_has(port, BERTH_TRAIT_INLINE_SENDS));
    CHECK_EQ(berth_port_has(port, BERTH_TRAIT_EXACT_CUT_SENDS), !on_windows());
    CHECK_EQ(berth_port_has(port, BERTH_TRAIT_LOCAL_HALF_CLOSE), !on_windows());
    CHECK_EQ(berth_port_has(port, BERTH_TRAIT_EXACT_STATS), !on_windows());
    CHECK(!berth_port_has(port, (berth_trait)31));
    CHECK(!berth_port_has(port, (berth_trait)1000));
    CHECK_OK(berth_port_destroy(port));
}

TEST(port, ports_do_not_share_completions)
{
    enum { PORTS = 12 };
    berth_port *ports[PORTS];
    berth_ticket tickets[PORTS] = {0};
    for (size_t i = 0; i < PORTS; i++) {
        ports[i] = port_create(1);
        CHECK_OK(berth_post(ports[i], &tickets[i], NULL, i));
    }
    for (size_t i = PORTS; i--;) {
        CHECK_EQ(wait_one(ports[i]).bytes, i);
        check_empty(ports[i]);
        CHECK_OK(berth_port_destroy(ports[i]));
    }
}
