#pragma once

#include <map>
#include <set>

#include "input/json_stream.hpp"

namespace rankfold::kineto {

/// What events show of whose a trace is.
struct Outline {
  /// One that adds its events to this.
  std::unique_ptr<ElementBatch> make_batch();
  /// The labels, with the rank that each stands for.
  [[nodiscard]] std::map<std::string, int64_t> ranks() const;

  int64_t first_ns = -1;  // The time of the first event that has one.
  std::set<std::string, std::less<>> labels;
  std::map<int32_t, int64_t> kernel_counts;  // By device.
};

}  // namespace rankfold::kineto
