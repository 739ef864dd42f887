// A spawned task that can be cancelled and joined.
//
// To C it is a detached child, so it never outlasts its parent, and nothing has to collect it. Its
// record is shared by the task, the handle and any join, and goes with the last of them.
#ifndef BERTH_COROUTINE_CHILD_HPP
#define BERTH_COROUTINE_CHILD_HPP

#include "../sync.h"
#include "operation.hpp"
#include "task.hpp"

#include <atomic>
#include <memory>
#include <new>

namespace berth
{
namespace detail
{

template <class T> class child_record
{
  public:
    struct dropper {
        void operator()(child_record *record) const noexcept
        {
            if (--record->references_ == 0)
                delete record;
        }
    };
    using reference = std::unique_ptr<child_record, dropper>;

    virtual ~child_record() = default;
    virtual runner_of<T> &outcome() noexcept = 0;

    reference share() noexcept
    {
        ++references_;
        return reference(this);
    }

    berth_event ended{}; // set once the outcome is final
    std::atomic<bool> joined{false};

  private:
    std::atomic<unsigned> references_{0};
};

template <class A>
class spawned_runner final : public A::runner, public child_record<typename A::value_type>
{
    using record = child_record<typename A::value_type>;

  public:
    // Gives null if there is no memory.
    static typename record::reference launch(berth_task *parent, A &what) noexcept
    {
        auto *made = new (std::nothrow) spawned_runner(what);
        if (!made)
            return nullptr;
        typename record::reference shared = made->share();
        made->own_ = made->share();
        berth_task_spawn(parent, berth_task_detached(made->ready(), release, keep_failure));
        return shared;
    }

    runner_of<typename A::value_type> &outcome() noexcept override
    {
        return *this;
    }

  private:
    explicit spawned_runner(A &what) noexcept : A::runner(std::move(what))
    {
    }

    static void keep_failure(const berth_task *ended_task, berth_status status) noexcept
    {
        failure &kept = static_cast<runner_base *>(berth_task_frame(ended_task))->error;
        if (kept.status == BERTH_OK)
            kept = failure(status);
    }
    static void release(void *frame) noexcept
    {
        auto *self = static_cast<spawned_runner *>(static_cast<runner_base *>(frame));
        typename record::reference last = std::move(self->own_);
        berth_event_set(&self->ended);
    }

    typename record::reference own_; // the task's, until it ends
};

template <class T> struct joining {
    using value_type = T;

    berth_status start(berth_task *self, berth_ticket *ticket) noexcept
    {
        return record ? berth_event_wait(berth_task_port(self), ticket, nullptr, &record->ended)
                      : if_empty;
    }
    template <class Outcome> void finish(const berth_completion &done, Outcome &outcome) noexcept
    {
        if (done.status != BERTH_OK)
            outcome.error = failure_of(done);
        else if (record->joined.exchange(true))
            outcome.error = failure(BERTH_NOT_PENDING);
        else if (record->outcome().error.status != BERTH_OK)
            outcome.error = record->outcome().error;
        else
            outcome.value.emplace(std::move(*record->outcome().value));
    }

    typename child_record<T>::reference record;
    berth_status if_empty;
};

} // namespace detail

// What `co_await spawn(what)` gives. Destroying it cancels the task, and drops an outcome that was
// not joined. It does not wait: the parent's end does. Any thread may call these.
template <class T = void> class [[nodiscard]] child
{
  public:
    child() noexcept = default;
    template <awaitable A>
    child(berth_task *parent, A what) noexcept
        : record_(detail::spawned_runner<A>::launch(parent, what)),
          if_empty_(record_ ? BERTH_NOT_PENDING : BERTH_NO_MEMORY)
    {
    }
    child(child &&) noexcept = default;
    child &operator=(child &&other) noexcept
    {
        child taken(std::move(other));
        std::swap(record_, taken.record_);
        std::swap(if_empty_, taken.if_empty_);
        return *this;
    }
    ~child()
    {
        cancel();
    }

    // As berth_task_cancel. A task that could not start has ended.
    void cancel() const noexcept
    {
        if (record_)
            berth_task_cancel(&record_->outcome().c_task);
    }
    bool ended() const noexcept
    {
        return !record_ || berth_event_is_set(&record_->ended);
    }

    // An awaitable, for any task: it waits for this one's end, and gives its value, failure or
    // exception; after that, BERTH_NOT_PENDING. One that is cancelled or times out takes nothing.
    auto join() const noexcept
    {
        return detail::ticket_operation<detail::joining<T>>(
            detail::joining<T>{record_ ? record_->share() : nullptr, if_empty_});
    }

  private:
    typename detail::child_record<T>::reference record_;
    berth_status if_empty_ = BERTH_NOT_PENDING;
};

// Awaiting this starts a child of the running task, as `spawn` with a report does, and gives its
// handle at once. If there is no memory for it, its join gives BERTH_NO_MEMORY.
template <awaitable A> auto spawn(A what) noexcept
{
    return detail::immediate([held = std::move(what)](berth_task *self) mutable {
        return child<typename A::value_type>(self, std::move(held));
    });
}

} // namespace berth

#endif
