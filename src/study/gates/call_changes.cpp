#include "study/gates/call_changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// Calls outside the steps move a mean a little, and whole calls by less than one.
bool differ(double base, double now, double least) {
  return std::abs(now - base) > std::max(least, 0.05 * std::max(base, now));
}

bool has_new_count(const CallChange& change) { return differ(change.base.count, change.now.count, 0.5); }
bool has_new_size(const CallChange& change) {
  return differ(change.base.size_bytes, change.now.size_bytes, 1024);
}

}  // namespace

std::string CallChange::line() const {
  const auto count_of = [](const RunSample::Calls& calls) { return std::round(10 * calls.count) / 10; };
  const auto size_of = [](const RunSample::Calls& calls) {
    return readable_size(static_cast<uint64_t>(calls.size_bytes));
  };
  return fmt::format(
      "{}: {} calls{}", name,
      has_new_count(*this) ? fmt::format("from {} to {}", count_of(base), count_of(now))
                           : fmt::format("still {}", count_of(now)),
      has_new_size(*this) ? fmt::format(", and from {} to {}", size_of(base), size_of(now)) : "");
}

std::vector<CallChange> call_changes(const Repeats& base, const Repeats& now) {
  constexpr size_t most_changes = 5;
  std::map<std::string, CallChange> by_name;
  for (const auto& [side, member] : {std::pair{&base, &CallChange::base}, {&now, &CallChange::now}}) {
    const auto run_count = static_cast<double>(side->runs.size());
    for (const RunTimes& times : side->runs) {
      if (times.run->is_from_history) return {};
      for (const auto& [name, calls] : times.run->calls) {
        RunSample::Calls& mean =
            by_name.try_emplace(name, CallChange{name, {0, 0}, {0, 0}}).first->second.*member;
        mean.count += calls.count / run_count;
        mean.size_bytes += calls.size_bytes / run_count;
      }
    }
  }
  std::vector<CallChange> changes;
  for (auto& [name, change] : by_name) {
    if (has_new_count(change) || has_new_size(change)) changes.push_back(std::move(change));
  }
  sort_items(changes, [](const CallChange& a, const CallChange& b) {
    return std::abs(a.now.count - a.base.count) > std::abs(b.now.count - b.base.count);
  });
  changes.resize(std::min(changes.size(), most_changes));
  return changes;
}

}  // namespace rankfold
