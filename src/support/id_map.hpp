#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/sorting.hpp"

namespace rankfold {

/// Values by integer id, filled first and searched afterwards. It is quickest where ids count up, as a
/// table's do. Of values with one id, the first is found.
template <class Value>
class IdMap {
 public:
  void add(int64_t id, const Value& value) {
    is_sorted_ = is_sorted_ && (entries_.empty() || entries_.back().id < id);
    entries_.push_back({id, value});
  }

  const Value* find(int64_t id) {
    if (!is_sorted_) sort();
    if (entries_.empty()) return nullptr;
    size_t index = static_cast<uint64_t>(id) - static_cast<uint64_t>(entries_.front().id);
    if (!holds(index, id)) index = last_ + 1;
    if (!holds(index, id)) {
      index = static_cast<size_t>(std::partition_point(entries_.begin(), entries_.end(),
                                                       [&](const Entry& entry) { return entry.id < id; }) -
                                  entries_.begin());
    }
    if (!holds(index, id)) return nullptr;
    entries_[last_ = index].was_found = true;
    return &entries_[index].value;
  }

  Value find_or(int64_t id, const Value& fallback) {
    const Value* found = find(id);
    return found != nullptr ? *found : fallback;
  }

  [[nodiscard]] std::vector<int64_t> never_found() const {
    std::vector<int64_t> ids;
    for (const Entry& entry : entries_) {
      if (!entry.was_found) ids.push_back(entry.id);
    }
    return ids;
  }

 private:
  struct Entry {
    int64_t id;
    Value value;
    bool was_found = false;
  };

  [[nodiscard]] bool holds(size_t index, int64_t id) const {
    return index < entries_.size() && entries_[index].id == id;
  }
  void sort() {
    sort_by(entries_, &Entry::id);
    entries_.erase(std::unique(entries_.begin(), entries_.end(),
                               [](const Entry& a, const Entry& b) { return a.id == b.id; }),
                   entries_.end());
    is_sorted_ = true;
  }

  std::vector<Entry> entries_;
  size_t last_ = 0;
  bool is_sorted_ = true;
};

}  // namespace rankfold
