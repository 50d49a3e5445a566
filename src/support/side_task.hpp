#pragma once

#include <functional>
#include <future>

namespace rankfold {

/// Starts a task beside the caller, where the process has several threads; or else runs it at once. It gets a
/// thread of its own, since TBB's would not take it up before they ran out of other work.
std::future<void> start_side_task(std::function<void()> task);

}  // namespace rankfold
