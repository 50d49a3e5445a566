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
    std::vector<Row> rows;
    for (const auto& [reach, piece] : pieces_) {
      read(piece, rows);
      for (const Row& row : rows) visit(row);
    }
  }

  /// Of rows with a start and an end, those that overlap the window.
  void for_each_in(const Interval& window, const auto& visit) const {
    const auto overlaps = [&](const auto& own) {
      return own.start_ns < window.end_ns && own.end_ns > window.start_ns;
    };
    std::vector<Row> rows;
    for (const auto& [reach, piece] : pieces_) {
      if (!overlaps(reach)) continue;
      read(piece, rows);
      for (const Row& row : rows) {
        if (overlaps(row)) visit(row);
      }
    }
  }

 private:
  static constexpr Interval never{no_symbol, INT64_MAX, INT64_MIN};

  static void read(const Blob& piece, std::vector<Row>& rows) {
    if constexpr (wire::Plain<Row>) {
      rows.resize((piece.size() - wire::count_bytes) / sizeof(Row));
      piece.read_at(wire::count_bytes, {reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(Row)});
    } else {
      rows = unpack<std::vector<Row>>(piece.read());
    }
  }

  std::vector<Row> newest_;
  Interval reach_ = never;
  std::vector<std::pair<Interval, Blob>> pieces_;
};

}  // namespace rankfold
