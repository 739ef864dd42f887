// The starting calls for child processes, named as in calls.hpp.
#ifndef BERTH_COROUTINE_PROCESS_HPP
#define BERTH_COROUTINE_PROCESS_HPP

#include "../process.h"
#include "operation.hpp"

#include <array>

namespace berth
{

// A child that has started. Closing its handle, which a detached one lacks, kills it.
struct process {
    handle opened;
    uint64_t id = 0;
};

// For an `operation`: the child that a spawn has started.
struct gives_process {
    process operator()(const berth_completion &done) const noexcept
    {
        return {handle(done.opened), done.bytes};
    }
};

// A berth_passed that owns its handle.
struct passed {
    passed(uint32_t number, handle moved, const char *variable = nullptr) noexcept
        : entry{number, moved.get(), -1, variable}, owner(std::move(moved))
    {
    }
    passed(uint32_t number, berth_native shared, const char *variable = nullptr) noexcept
        : entry{number, nullptr, shared, variable}
    {
    }
    // What another entry of the same call passes, under a second number.
    passed(uint32_t number, const passed &same) noexcept
        : entry{number, same.entry.handle, same.entry.native, nullptr}
    {
    }

    berth_passed entry;
    handle owner;
};

inline auto process_spawn(const berth_process_options &options) noexcept
{
    return operation([=](berth_port *on,
                         berth_ticket *t) { return berth_process_spawn(on, t, nullptr, &options); },
                     gives_process());
}

// It takes the handles in `objects`, which are closed even if the start is refused. They stand in
// for the list in `extras`, which must have none. Its size need not be set.
template <class... Passed>
auto process_spawn_with(const berth_process_options &options, berth_process_extras extras,
                        Passed... objects) noexcept
{
    constexpr size_t count = sizeof...(Passed);
    return operation(
        [options, extras, held = std::array<passed, count>{std::move(objects)...}](
            berth_port *on, berth_ticket *t) mutable {
            if (extras.passed_count)
                return BERTH_INVALID_ARGUMENT;
            std::array<berth_passed, count + 1> entries{};
            berth_process_extras whole = extras;
            whole.size = sizeof whole;
            whole.passed = entries.data();
            for (const passed &one : held)
                entries[whole.passed_count++] = one.entry;
            berth_status status = berth_process_spawn_with(on, t, nullptr, &options, &whole);
            for (passed &one : held)
                detail::let_go_if_taken(one.owner, status);
            return status;
        },
        gives_process());
}

// Gives the exit, for BERTH_EXIT_CODE and BERTH_EXIT_SIGNAL.
inline auto process_wait(berth_handle *child) noexcept
{
    return detail::on_handle<berth_process_wait, gives_count>(child);
}

} // namespace berth

#endif
