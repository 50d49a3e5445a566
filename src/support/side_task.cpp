#include "support/side_task.hpp"

#include <tbb/task_arena.h>

namespace rankfold {

std::future<void> start_side_task(std::function<void()> task) {
  if (tbb::this_task_arena::max_concurrency() > 1) return std::async(std::launch::async, std::move(task));
  task();
  return {};
}

}  // namespace rankfold
