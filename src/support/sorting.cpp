#include "support/sorting.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace rankfold::sorting {

/// Brings the item at `source_of(place)` to each place.
static void arrange(size_t count, const auto& source_of, Swap swap) {
  for (size_t first = 0; first < count; ++first) {
    size_t place = first;
    for (size_t source = 0; (source = std::exchange(source_of(place), place)) != first; place = source)
      swap(place, source);
  }
}

void sort(size_t count, FunctionRef<bool(size_t, size_t)> precedes, Swap swap) {
  size_t sorted_count = 1;
  while (sorted_count < count && !precedes(sorted_count, sorted_count - 1)) ++sorted_count;
  if (sorted_count >= count) return;
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  merge_runs(order, precedes);
  arrange(
      count, [&](size_t place) -> size_t& { return order[place]; }, swap);
}

template <class Number>
void sort_numbers(size_t count, FunctionRef<Number(size_t)> number_at, Swap swap) {
  struct Entry {
    Number number;
    size_t source;
  };
  if (count < 2) return;
  size_t sorted_count = 1;
  for (Number last = number_at(0); sorted_count < count; ++sorted_count) {
    if (const Number before = std::exchange(last, number_at(sorted_count)); last < before) break;
  }
  if (sorted_count == count) return;
  std::vector<Entry> order(count);
  for (size_t index = 0; index < count; ++index) order[index] = {number_at(index), index};
  merge_runs(order, [](const Entry& a, const Entry& b) { return a.number < b.number; });
  arrange(
      count, [&](size_t place) -> size_t& { return order[place].source; }, swap);
}

template void sort_numbers(size_t, FunctionRef<double(size_t)>, Swap);
template void sort_numbers(size_t, FunctionRef<int64_t(size_t)>, Swap);
template void sort_numbers(size_t, FunctionRef<uint64_t(size_t)>, Swap);

}  // namespace rankfold::sorting
