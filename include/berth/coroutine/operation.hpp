// Awaiting any starting call, any C awaitable, or a function on the work threads.
#ifndef BERTH_COROUTINE_OPERATION_HPP
#define BERTH_COROUTINE_OPERATION_HPP

#include "awaitable.hpp"
#include "owned.hpp"

namespace berth
{

// A berth_completion that succeeded.
struct completion {
    uint64_t bytes = 0;
    void *key = nullptr;
    handle opened;
    void *buffer = nullptr; // the program's to release; berth::gives_buffer does that for it
};

// What an operation's await makes of a successful completion. Any function of one will do.
struct gives_completion {
    completion operator()(const berth_completion &done) const noexcept
    {
        return {done.bytes, done.key, handle(done.opened), done.buffer};
    }
};
struct gives_nothing {
    void operator()(const berth_completion &) const noexcept
    {
    }
};
struct gives_size {
    size_t operator()(const berth_completion &done) const noexcept
    {
        return static_cast<size_t>(done.bytes);
    }
};
struct gives_count {
    uint64_t operator()(const berth_completion &done) const noexcept
    {
        return done.bytes;
    }
};
struct gives_handle {
    handle operator()(const berth_completion &done) const noexcept
    {
        return handle(done.opened);
    }
};
class gives_buffer
{
  public:
    explicit gives_buffer(berth_buffer_pool *pool) noexcept : pool_(pool)
    {
    }
    buffer operator()(const berth_completion &done) const noexcept
    {
        return {pool_, done.buffer, static_cast<size_t>(done.bytes)};
    }

  private:
    berth_buffer_pool *pool_;
};

namespace detail
{

template <class T, class F, class... Arguments>
void store_call(std::optional<stored<T>> &value, F &function, const Arguments &...arguments)
{
    if constexpr (std::is_void_v<T>) {
        function(arguments...);
        value.emplace();
    } else {
        value.emplace(function(arguments...));
    }
}

// An action is an operation's own part. It has start(self, ticket), and finish(done, outcome).
template <class Start, class Gives> struct starting_call {
    using value_type = std::invoke_result_t<Gives &, const berth_completion &>;

    berth_status start([[maybe_unused]] berth_task *self, berth_ticket *ticket)
    {
        if constexpr (std::is_invocable_v<Start &, berth_port *, berth_ticket *>)
            return call(berth_task_port(self), ticket);
        else
            return call(ticket);
    }
    template <class Outcome> void finish(const berth_completion &done, Outcome &outcome)
    {
        if (done.status == BERTH_OK)
            store_call<value_type>(outcome.value, gives, done);
        else
            outcome.error = failure_of(done);
    }

    Start call;
    Gives gives;
};

template <class F> struct job_call {
    using value_type = std::invoke_result_t<F &>;

    berth_status start(berth_task *self, berth_ticket *ticket) noexcept
    {
        return berth_job(berth_task_port(self), ticket, this, run);
    }
    template <class Outcome> void finish(const berth_completion &done, Outcome &outcome) noexcept
    {
        if (value)
            outcome.value.emplace(std::move(*value));
        else
            outcome.error = thrown ? failure(thrown) : failure_of(done);
    }

    static berth_status run(void *key, uint64_t *) noexcept
    {
        job_call &job = *static_cast<job_call *>(key);
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
        try {
            store_call<value_type>(job.value, job.function);
        } catch (...) {
            job.thrown = std::current_exception();
            return BERTH_TASK_FAILED;
        }
#else
        store_call<value_type>(job.value, job.function);
#endif
        return BERTH_OK;
    }

    F function;
    std::optional<stored<value_type>> value;
    std::exception_ptr thrown;
};

// The runner of an awaitable that needs no task of its own to be awaited. Its state applies any
// timeout, so that it holds for a shielded await too.
template <class A> class single_await : public runner_of<typename A::value_type>
{
  public:
    explicit single_await(A &&what) noexcept
        : runner_of<typename A::value_type>(settings{.name = what.how.name}),
          options_(what.how.options), state_(std::move(what))
    {
    }

  private:
    berth_status advance(berth_step &step, uint32_t point) noexcept override
    {
        if (point == BERTH_STEP_BODY) {
            suspend(step, after_await, options_);
            return state_.begin(&this->c_task);
        }
        if (!this->value && this->error.status == BERTH_OK) {
            state_.settle(step.result);
            this->error = state_.error;
            if (state_.value)
                this->value.emplace(std::move(*state_.value));
        }
        return this->error.status;
    }

    uint32_t options_;
    typename A::state state_;
};

template <class Action>
class [[nodiscard]] ticket_operation
    : public awaitable_base<ticket_operation<Action>, typename Action::value_type>
{
  public:
    class state;
    using runner = single_await<ticket_operation>;

    explicit ticket_operation(Action action) noexcept : action_(std::move(action))
    {
    }

    // As berth_with_owner.
    ticket_operation owner(berth_handle *owning) &&noexcept
    {
        owner_ = owning;
        return std::move(*this);
    }

  private:
    Action action_;
    berth_handle *owner_ = nullptr;
};

template <class Action> class ticket_operation<Action>::state
{
  public:
    explicit state(ticket_operation &&given) noexcept : what_(std::move(given))
    {
    }

    berth_status begin(berth_task *self) noexcept
    {
        berth_ticket *ticket = berth_task_ticket_(self);
        if (what_.how.timeout != BERTH_FOREVER)
            berth_with_timeout(ticket, what_.how.timeout);
        if (what_.how.deadline != BERTH_FOREVER)
            berth_with_deadline(ticket, what_.how.deadline);
        if (what_.owner_)
            berth_with_owner(ticket, what_.owner_);
        return what_.action_.start(self, ticket);
    }
    void settle(const berth_completion &done) noexcept
    {
        what_.action_.finish(done, *this);
    }

    failure error;
    std::optional<stored<typename Action::value_type>> value;

  private:
    ticket_operation what_;
};

template <class Call, class Gives>
class [[nodiscard]] c_awaitable
    : public awaitable_base<c_awaitable<Call, Gives>,
                            typename starting_call<Call, Gives>::value_type>
{
    using action = starting_call<Call, Gives>;

  public:
    class state
    {
      public:
        explicit state(c_awaitable &&given) noexcept : action_(std::move(given.action_))
        {
        }
        berth_status begin(berth_task *self) noexcept
        {
            return action_.call(self);
        }
        void settle(const berth_completion &done) noexcept
        {
            action_.finish(done, *this);
        }

        failure error;
        std::optional<stored<typename action::value_type>> value;

      private:
        action action_;
    };
    using runner = single_await<c_awaitable>;

    c_awaitable(Call call, Gives gives) noexcept : action_{std::move(call), std::move(gives)}
    {
    }

    // There is no ticket to put them on. Use the C call's own.
    void timeout(berth_time) = delete;
    void deadline(berth_time) = delete;

  private:
    action action_;
};

} // namespace detail

// Any starting call. `start` takes a berth_ticket *, or the task's berth_port * and that, makes the
// call, and gives its status; the rules are those of BERTH_TICKET. Neither function may throw.
//
//     co_await berth::operation([&](berth_ticket *t) { return berth_file_flush(file, t); });
template <class Start, class Gives = gives_completion>
auto operation(Start start, Gives gives = {}) noexcept
{
    using action = detail::starting_call<Start, Gives>;
    return detail::ticket_operation<action>(action{std::move(start), std::move(gives)});
}

namespace detail
{

// The starting call `Call`, with what comes after its ticket, or after its ticket and key.
template <auto Call, class Gives, class First, class... Rest>
auto on_handle(First *first, Rest... rest) noexcept
{
    return operation([=](berth_ticket *t) { return Call(first, t, rest...); }, Gives());
}
template <auto Call, class Gives, class... Rest> auto on_port(Rest... rest) noexcept
{
    return operation([=](berth_port *on, berth_ticket *t) { return Call(on, t, nullptr, rest...); },
                     Gives());
}

// For a call that takes over a handle if it gives BERTH_OK.
inline berth_status let_go_if_taken(handle &given, berth_status status) noexcept
{
    if (status == BERTH_OK)
        (void)given.release();
    return status;
}

} // namespace detail

// Any of the C awaitables that take BERTH_SELF. `call` takes that, and gives the call's status.
template <class Call, class Gives = gives_completion>
auto with_self(Call call, Gives gives = {}) noexcept
{
    return detail::c_awaitable<Call, Gives>(std::move(call), std::move(gives));
}

// Runs `function()` on a work thread, as berth_job, and gives what it returns or throws.
template <class F> auto job(F function) noexcept
{
    using action = detail::job_call<F>;
    return detail::ticket_operation<action>(action{std::move(function), {}, {}});
}

} // namespace berth

#endif
