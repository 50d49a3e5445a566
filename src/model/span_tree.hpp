#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/events.hpp"

namespace rankfold {

/// Nests a host's spans thread by thread, and finds the one that holds another. Spans are known by their
/// place in the list that it was made of.
class SpanTree {
 public:
  template <class Row>
  explicit SpanTree(const std::vector<Row>& spans) {
    nodes_.reserve(spans.size());
    for (const Span& span : spans)
      nodes_.push_back({span.start_ns, span.end_ns, span.track.id, static_cast<uint32_t>(nodes_.size())});
    nest();
  }

  [[nodiscard]] std::optional<size_t> innermost(uint32_t thread, int64_t start_ns, int64_t end_ns) const;
  /// For spans that are the process's: a thread without any goes by those of the thread with the most.
  [[nodiscard]] std::optional<size_t> innermost_in_process(const Span& inner) const;
  [[nodiscard]] std::optional<size_t> parent_of(size_t index) const;
  /// Every span, each after those that hold it.
  [[nodiscard]] std::vector<size_t> outermost_first() const;

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Node {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread;
    uint32_t index;
    uint32_t parent = none;  // A place in `nodes_`.
  };

  void nest();

  std::vector<Node> nodes_;            // By thread and start.
  std::vector<uint32_t> parents_;      // By index.
  std::map<uint32_t, size_t> counts_;  // By thread.
  uint32_t busiest_thread_ = 0;
};

}  // namespace rankfold
