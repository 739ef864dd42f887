// What every awaitable shares: its modifiers, and how it runs on a C task.
//
// Everything runs as the body of a berth_task. An await makes its call and returns to the C driver,
// which resumes the body in a loop. So the stack does not grow at any optimisation level, and the
// driver settles each race between a start, a completion and a cancel: it lets no other thread into
// a task until the body has returned.
//
// An awaitable only describes work, and can be moved. It names two types that do the work, each of
// which is made from it and then stays where it is:
//
//     state    one await of it by a running task: begin() is the call, settle() takes the outcome
//     runner   a task of its own for it, to start, spawn or call
#ifndef BERTH_COROUTINE_AWAITABLE_HPP
#define BERTH_COROUTINE_AWAITABLE_HPP

#include "../task.h"
#include "result.hpp"

namespace berth
{
namespace detail
{

struct settings {
    berth_time timeout = BERTH_FOREVER;
    berth_time deadline = BERTH_FOREVER;
    const char *name = "coroutine";
    uint32_t options = 0; // of the await: BERTH_AWAIT_SHIELDED and the like
};

inline failure failure_of(const berth_completion &done) noexcept
{
    return failure(done.status, done.native_error, done.bytes);
}

// A value counts only if there is no failure.
template <class T, class Outcome> result<T> take_result(Outcome &outcome) noexcept
{
    if (outcome.error.status != BERTH_OK)
        return result<T>(outcome.error);
    return result<T>(std::move(*outcome.value));
}

// Where a body goes on after an await, beside BERTH_STEP_BODY and BERTH_STEP_FINALLY.
inline constexpr uint32_t after_await = 1;
inline constexpr uint32_t after_clean_up = 2;

// Tells the driver that the body is returning at an await. The body sees the await's failure,
// unless it is one that BERTH_TRY would not catch: then it is next entered at BERTH_STEP_FINALLY.
inline void suspend(berth_step &step, uint32_t point, uint32_t options) noexcept
{
    step.point = point;
    step.options = options | static_cast<uint32_t>(BERTH_AWAIT_CATCH);
}

// A C task and its failure. The two statuses agree, since a parent's await goes by the C one.
class runner_base
{
  public:
    explicit runner_base(const settings &given) noexcept : settings_(given)
    {
    }
    runner_base(const runner_base &) = delete;
    runner_base &operator=(const runner_base &) = delete;
    virtual ~runner_base() = default;

    // A timeout counts from here.
    berth_task *ready() noexcept
    {
        berth_task_ready_(&c_task, this, body, settings_.name);
        if (settings_.timeout != BERTH_FOREVER)
            berth_task_with_timeout(&c_task, settings_.timeout);
        return berth_task_with_deadline(&c_task, settings_.deadline);
    }

    berth_status begin(berth_task *parent) noexcept
    {
        return berth_task_call(parent, ready());
    }
    void settle(const berth_completion &done) noexcept
    {
        if (error.status == BERTH_OK && done.status != BERTH_OK)
            error = failure_of(done);
    }

    berth_task c_task{};
    failure error;

  protected:
    // As berth_task_body.
    virtual berth_status advance(berth_step &step, uint32_t point) noexcept = 0;

    berth_status fail(failure why) noexcept
    {
        error = std::move(why);
        return error.status;
    }

  private:
    static berth_status body(berth_task *, void *frame, berth_step *step, uint32_t point) noexcept
    {
        return static_cast<runner_base *>(frame)->advance(*step, point);
    }

    settings settings_;
};

template <class T> class runner_of : public runner_base
{
  public:
    using runner_base::runner_base;

    std::optional<stored<T>> value;
};

// An awaitable with modifiers that apply to one co_await, and so not inside `all` or `first`.
template <class A, bool Attempts> class [[nodiscard]] modified
{
  public:
    modified(A &&given, uint32_t how) noexcept : what(std::move(given)), options(how)
    {
    }

    modified<A, true> attempt() &&noexcept
    {
        return {std::move(what), options};
    }
    modified shielded() &&noexcept
    {
        return {std::move(what), options | static_cast<uint32_t>(BERTH_AWAIT_SHIELDED)};
    }
    modified no_capture() &&noexcept
    {
        return {std::move(what), options | static_cast<uint32_t>(BERTH_AWAIT_NO_CAPTURE)};
    }

    A what;
    uint32_t options;
};

// The base of operations, tasks and their combinations. Each is used once, as an rvalue, and starts
// nothing until then.
template <class A, class T> class awaitable_base
{
  public:
    using value_type = T;

    // From then on it fails with BERTH_TIMED_OUT. A timeout counts from the start. Of several, the
    // earliest holds.
    A timeout(berth_time after) &&noexcept
    {
        how.timeout = after < how.timeout ? after : how.timeout;
        return moved();
    }
    A deadline(berth_time when) &&noexcept
    {
        how.deadline = when < how.deadline ? when : how.deadline;
        return moved();
    }

    // What traces and starvation reports call its task. `name` must last as long as the port.
    A named(const char *name) &&noexcept
    {
        how.name = name;
        return moved();
    }

    // These three come last.

    // The await gives a result<T>, and the task goes on after a failure too. So that no task
    // outlasts a cancel or a shutdown, BERTH_SHUT_DOWN still ends it, and it goes on only once
    // after its cancel or deadline.
    modified<A, true> attempt() &&noexcept
    {
        return {moved(), how.options};
    }
    // Keeps the awaiting task's cancel and deadline from this await.
    modified<A, false> shielded() &&noexcept
    {
        return modified<A, false>(moved(), how.options).shielded();
    }
    // Resumes where it completes, and not in the current context.
    modified<A, false> no_capture() &&noexcept
    {
        return modified<A, false>(moved(), how.options).no_capture();
    }

    settings how; // for berth's own use

  protected:
    A &&moved() noexcept
    {
        return static_cast<A &&>(*this);
    }
};

} // namespace detail

// An operation, a task, or a combination of them. An lvalue is not one: use std::move.
template <class A>
concept awaitable = std::is_base_of_v<detail::awaitable_base<A, typename A::value_type>, A>;

} // namespace berth

#endif
