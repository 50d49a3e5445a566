#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "model/names.hpp"

namespace rankfold {

/// The steps that a host marked, and which of them a moment belongs to.
class StepWindows {
 public:
  struct Window {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    int64_t step = 0;
  };

  void add(const Window& window) {
    Window& known = by_start_ns_.try_emplace(window.start_ns, window).first->second;
    known.end_ns = std::max(known.end_ns, window.end_ns);
  }
  [[nodiscard]] bool empty() const { return by_start_ns_.empty(); }
  [[nodiscard]] const std::map<int64_t, Window>& by_start_ns() const { return by_start_ns_; }

  /// For work whose launch is unknown, since a device lags the host that marks the steps.
  [[nodiscard]] const Window* last_started_by(int64_t time_ns) const {
    const auto after = by_start_ns_.upper_bound(time_ns);
    return after == by_start_ns_.begin() ? nullptr : &std::prev(after)->second;
  }
  [[nodiscard]] const Window* containing(int64_t time_ns) const {
    const Window* window = last_started_by(time_ns);
    return window != nullptr && time_ns <= window->end_ns ? window : nullptr;
  }

  /// As operations name their step.
  [[nodiscard]] std::string name_of(const Window* window) const {
    return window != nullptr ? std::string(unmarked_step_name) + std::to_string(window->step)
                             : std::string(empty() ? unmarked_step_name : outside_steps_name);
  }

 private:
  std::map<int64_t, Window> by_start_ns_;
};

}  // namespace rankfold
