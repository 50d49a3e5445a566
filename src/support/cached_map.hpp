#pragma once

#include <array>
#include <cstddef>
#include <map>

namespace rankfold {

/// An ordered map for sums over rows, whose few keys recur: a small cache spares most rows the search.
template <class Key, class Value>
class CachedMap {
 public:
  CachedMap() = default;
  CachedMap(const CachedMap&) = delete;
  CachedMap& operator=(const CachedMap&) = delete;

  /// Adds the key if it is new. `hint` is any number that tends to differ between keys in use together.
  Value& at(const Key& key, size_t hint) {
    auto*& recent = recent_[hint % recent_.size()];
    if (recent == nullptr || recent->first != key) recent = &*entries_.try_emplace(key).first;
    return recent->second;
  }

  void clear() {
    entries_.clear();
    recent_ = {};
  }

  [[nodiscard]] const std::map<Key, Value>& entries() const { return entries_; }

 private:
  std::map<Key, Value> entries_;
  std::array<std::pair<const Key, Value>*, 61> recent_{};
};

}  // namespace rankfold
