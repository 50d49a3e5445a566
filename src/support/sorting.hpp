#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/function_ref.hpp"

/// Stable sorts that are compiled once. Each use of the standard ones compiles a whole algorithm again, which
/// came to an eighth of the compiled code.
namespace rankfold {
namespace sorting {

using Swap = FunctionRef<void(size_t, size_t)>;
void sort(size_t count, FunctionRef<bool(size_t, size_t)> precedes, Swap swap);
template <class Number>
void sort_numbers(size_t count, FunctionRef<Number(size_t)> number_at, Swap swap);

template <class Iterator>
struct Swapper {
  explicit Swapper(const Iterator& begin) : first(begin) {}
  void operator()(size_t one, size_t other) const { std::swap(first[one], first[other]); }
  Iterator first;
};

}  // namespace sorting

/// For plain records in the hottest loops. Events come in a few sorted runs, one for each thread or stream,
/// and then this takes few passes.
template <class Record, class Order>
void merge_runs(std::vector<Record>& records, Order precedes) {
  if (std::is_sorted(records.begin(), records.end(), precedes)) return;
  std::vector<size_t> ends;
  for (auto end = records.begin(); end != records.end(); ends.push_back(end - records.begin()))
    end = std::is_sorted_until(end, records.end(), precedes);
  for (std::vector<Record> merged(records.size()); ends.size() > 1; records.swap(merged)) {
    const Record* const all = records.data();
    for (size_t run = 0, start = 0; run < ends.size(); run += 2) {
      const size_t end = ends[std::min(run + 1, ends.size() - 1)];
      std::merge(all + start, all + ends[run], all + ends[run], all + end, merged.data() + start, precedes);
      ends[run / 2] = start = end;
    }
    ends.resize((ends.size() + 1) / 2);
  }
}

/// By a rising number: a member, or what a function returns.
template <class Items, class Key>
void sort_by(Items&& items, const Key& key) {
  const auto first = items.begin();
  using Own = std::remove_cvref_t<decltype(std::invoke(key, *first))>;
  using Number = std::conditional_t<std::is_floating_point_v<Own>, double,
                                    std::conditional_t<std::is_unsigned_v<Own>, uint64_t, int64_t>>;
  sorting::sort_numbers<Number>(
      items.size(), [&](size_t index) -> Number { return std::invoke(key, first[index]); },
      sorting::Swapper{first});
}

template <class Items, class Order = std::less<>>
void sort_items(Items&& items, const Order& precedes = {}) {
  const auto first = items.begin();
  if constexpr (std::is_same_v<Order, std::less<>> &&
                std::is_arithmetic_v<std::remove_cvref_t<decltype(*first)>>) {
    sort_by(items, std::identity());
  } else {
    sorting::sort(
        items.size(), [&](size_t one, size_t other) -> bool { return precedes(first[one], first[other]); },
        sorting::Swapper{first});
  }
}

}  // namespace rankfold
