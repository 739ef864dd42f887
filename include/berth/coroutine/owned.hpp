// Handles, buffers, contexts and ports that release themselves. Each can be moved and not copied.
// All the others must go before their port, so declare that first.
#ifndef BERTH_COROUTINE_OWNED_HPP
#define BERTH_COROUTINE_OWNED_HPP

#include "../buffer_pool.h"
#include "../context.h"
#include "../handle.h"
#include "../port.h"
#include "result.hpp"

namespace berth
{
namespace detail
{

inline void dispose(berth_handle *owned) noexcept
{
    berth_close(owned, nullptr);
}

inline void dispose(berth_shared *owned) noexcept
{
    berth_shared_release(owned);
}

// These two are refused only on the wrong thread, where carrying on would leave tasks running on
// memory that is about to go. A forked child must leave its parent's port alone.
inline void dispose(berth_context *owned) noexcept
{
    if (berth_status status = berth_context_destroy(owned))
        misuse("cannot destroy a context here", status);
}

inline void dispose(berth_port *owned) noexcept
{
    berth_status status = berth_port_destroy(owned);
    if (status != BERTH_OK && status != BERTH_FORKED)
        misuse("cannot destroy a port here", status);
}

} // namespace detail

// Converts to the C pointer, so it can be given to any C call but the one that releases it.
template <class T> class owned
{
  public:
    owned() noexcept = default;
    explicit owned(T *pointer) noexcept : pointer_(pointer)
    {
    }
    owned(owned &&other) noexcept : pointer_(other.release())
    {
    }
    owned &operator=(owned &&other) noexcept
    {
        reset(other.release());
        return *this;
    }
    ~owned()
    {
        reset();
    }

    T *get() const noexcept
    {
        return pointer_;
    }
    operator T *() const &noexcept
    {
        return pointer_;
    }
    operator T *() const && = delete; // the pointer would outlive a temporary

    // For a C call that makes one: berth_tcp_listen(port, &address, listener.out()).
    T **out() noexcept
    {
        reset();
        return &pointer_;
    }
    [[nodiscard]] T *release() noexcept
    {
        return std::exchange(pointer_, nullptr);
    }
    void reset(T *pointer = nullptr) noexcept
    {
        if (T *before = std::exchange(pointer_, pointer))
            detail::dispose(before);
    }

  private:
    T *pointer_ = nullptr;
};

using handle = owned<berth_handle>;   // closed with no completion; see berth::close
using context = owned<berth_context>; // as berth_context_destroy
using port = owned<berth_port>;       // as berth_port_destroy, which waits for every task

// One reference.
using shared_buffer = owned<berth_shared>;

// The bytes that a pooled receive brought.
class buffer
{
  public:
    buffer() noexcept = default;
    buffer(berth_buffer_pool *pool, void *bytes, size_t count) noexcept
        : pool_(pool), data_(static_cast<char *>(bytes)), size_(count)
    {
    }
    buffer(buffer &&other) noexcept
    {
        swap(other);
    }
    buffer &operator=(buffer &&other) noexcept
    {
        buffer(std::move(other)).swap(*this);
        return *this;
    }
    ~buffer()
    {
        if (data_)
            berth_buffer_release(pool_, data_);
    }

    char *data() const noexcept
    {
        return data_;
    }
    size_t size() const noexcept
    {
        return size_;
    }

    // The caller then owes berth_buffer_release.
    [[nodiscard]] void *release() noexcept
    {
        size_ = 0;
        return std::exchange(data_, nullptr);
    }

  private:
    void swap(buffer &other) noexcept
    {
        std::swap(pool_, other.pool_);
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
    }

    berth_buffer_pool *pool_ = nullptr;
    char *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace berth

#endif
