#pragma once

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

namespace rankfold {

template <class T>
void append(std::vector<T>& target, std::vector<T> items) {
  if (target.capacity() == 0) return target.swap(items);
  if (target.size() + items.size() > target.capacity())
    target.reserve(target.size() + std::max(target.size(), items.size()));
  for (T& item : items) target.push_back(std::move(item));
}

/// A list that tasks add to, in no particular order.
template <class T>
class Collector {
 public:
  void add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }

  void add_all(std::vector<T> items) {
    const std::lock_guard lock(mutex_);
    append(items_, std::move(items));
  }

  std::vector<T> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(items_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<T> items_;
};

}  // namespace rankfold
