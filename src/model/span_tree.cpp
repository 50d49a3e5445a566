#include "model/span_tree.hpp"

#include <algorithm>
#include <tuple>

#include "support/sorting.hpp"

namespace rankfold {

void SpanTree::nest() {
  sort_items(nodes_, [](const Node& a, const Node& b) {
    return std::tie(a.thread, a.start_ns, b.end_ns, a.index) <
           std::tie(b.thread, b.start_ns, a.end_ns, b.index);
  });
  parents_.assign(nodes_.size(), none);
  size_t most = 0;
  for (uint32_t place = 0; place < nodes_.size(); ++place) {
    Node& node = nodes_[place];
    const size_t count = ++counts_[node.thread];
    if (count > most) std::tie(most, busiest_thread_) = std::pair(count, node.thread);
    node.parent = count > 1 ? place - 1 : none;
    while (node.parent != none && nodes_[node.parent].end_ns < node.end_ns)
      node.parent = nodes_[node.parent].parent;
    if (node.parent != none) parents_[node.index] = nodes_[node.parent].index;
  }
}

std::optional<size_t> SpanTree::innermost(uint32_t thread, int64_t start_ns, int64_t end_ns) const {
  const auto after = std::partition_point(nodes_.begin(), nodes_.end(), [&](const Node& node) {
    return std::tie(node.thread, node.start_ns) <= std::tie(thread, start_ns);
  });
  if (after == nodes_.begin() || std::prev(after)->thread != thread) return std::nullopt;
  auto place = static_cast<uint32_t>(after - nodes_.begin() - 1);
  while (place != none && nodes_[place].end_ns < end_ns) place = nodes_[place].parent;
  return place == none ? std::nullopt : std::optional<size_t>(nodes_[place].index);
}

std::optional<size_t> SpanTree::innermost_in_process(const Span& inner) const {
  return innermost(counts_.contains(inner.track.id) ? inner.track.id : busiest_thread_, inner.start_ns,
                   inner.end_ns);
}

std::optional<size_t> SpanTree::parent_of(size_t index) const {
  return parents_[index] == none ? std::nullopt : std::optional<size_t>(parents_[index]);
}

std::vector<size_t> SpanTree::outermost_first() const {
  std::vector<size_t> order(nodes_.size());
  std::transform(nodes_.begin(), nodes_.end(), order.begin(), [](const Node& node) { return node.index; });
  return order;
}

}  // namespace rankfold
