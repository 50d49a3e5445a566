#pragma once

#include <deque>
#include <optional>

#include "support/function_ref.hpp"

namespace rankfold {

/// Rows that cost more to read again than to keep, if they are wanted more than once.
template <class Row>
class RepeatedRows {
 public:
  using Visitor = FunctionRef<void(const Row&)>;

  explicit RepeatedRows(bool is_wanted_again) : is_wanted_again_(is_wanted_again) {}

  /// If `read` throws, nothing is kept, so the next caller meets the same failure.
  void for_each(FunctionRef<void(Visitor)> read, Visitor visit) {
    if (!is_wanted_again_) return read(visit);
    if (!kept_) {
      std::deque<Row> rows;
      read([&](const Row& row) { rows.push_back(row); });
      kept_ = std::move(rows);
    }
    for (const Row& row : *kept_) visit(row);
  }

 private:
  bool is_wanted_again_;
  std::optional<std::deque<Row>> kept_;
};

}  // namespace rankfold
