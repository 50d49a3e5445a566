#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "model/events.hpp"
#include "support/spool.hpp"

namespace rankfold {

/// Rows that wait in a spool until it is known what to ask of them.
template <class Row>
class SpooledRows {
 public:
  void add(Row row, const Spool& spool) {
    constexpr size_t rows_in_a_piece = 1 << 13;
    if constexpr (requires { row.end_ns; })
      reach_ = {no_symbol, std::min(reach_.start_ns, row.start_ns), std::max(reach_.end_ns, row.end_ns)};
    newest_.push_back(std::move(row));
    if (newest_.size() < rows_in_a_piece) return;
    close(spool);
    newest_.reserve(rows_in_a_piece);
  }

  void close(const Spool& spool) {
    if (!newest_.empty())
      pieces_.emplace_back(std::exchange(reach_, never), spool.store(pack(std::exchange(newest_, {}))));
  }

  [[nodiscard]] bool empty() const { return pieces_.empty() && newest_.empty(); }

  /// After close(), as is the next. In the order in which they came.
  void for_each(const auto& visit) const {
    for (const auto& [reach, piece] : pieces_) {
      for (const Row& row : unpack<std::vector<Row>>(piece.read())) visit(row);
    }
  }

  /// Of rows with a start and an end, those that overlap the window.
  void for_each_in(const Interval& window, const auto& visit) const {
    const auto overlaps = [&](const auto& own) {
      return own.start_ns < window.end_ns && own.end_ns > window.start_ns;
    };
    for (const auto& [reach, piece] : pieces_) {
      if (!overlaps(reach)) continue;
      for (const Row& row : unpack<std::vector<Row>>(piece.read())) {
        if (overlaps(row)) visit(row);
      }
    }
  }

 private:
  static constexpr Interval never{no_symbol, INT64_MAX, INT64_MIN};

  std::vector<Row> newest_;
  Interval reach_ = never;
  std::vector<std::pair<Interval, Blob>> pieces_;
};

}  // namespace rankfold
