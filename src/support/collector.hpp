#pragma once

#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

namespace rankfold {

template <class T>
void append(std::vector<T>& target, std::vector<T> items) {
  target.insert(target.end(), std::make_move_iterator(items.begin()), std::make_move_iterator(items.end()));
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
