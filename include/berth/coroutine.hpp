// C++20 coroutines on berth's tasks, in headers alone. docs/coroutines.md is the manual.
//
//     berth::task<> echo(berth::handle socket)
//     {
//         char data[4096];
//         for (;;) {
//             size_t size = co_await berth::recv(socket, data, sizeof data);
//             co_await berth::send(socket, data, size);
//         }
//     }
//
//     berth::detach(port, echo(std::move(socket)), report);
//
// A failed await ends its task with that failure, and the task's destructors run. To go on instead,
// await `.attempt()`. berth throws nothing of its own.
#ifndef BERTH_COROUTINE_HPP
#define BERTH_COROUTINE_HPP

#include "coroutine/calls.hpp"
#include "coroutine/child.hpp"
#include "coroutine/combine.hpp"
#include "coroutine/files.hpp"
#include "coroutine/layers.hpp"
#include "coroutine/operation.hpp"
#include "coroutine/owned.hpp"
#include "coroutine/process.hpp"
#include "coroutine/result.hpp"
#include "coroutine/start.hpp"
#include "coroutine/task.hpp"

#endif
