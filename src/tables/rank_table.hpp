#pragma once

#include <algorithm>

#include "analysis/analysis.hpp"
#include "model/names.hpp"
#include "support/cached_map.hpp"
#include "support/sorting.hpp"

namespace rankfold {

/// An analysis whose every row depends on one rank alone, and so is finished where that rank is read.
/// `Rows` has the `table`, and can `write` a row, `count` it towards the totals, and `write_totals`.
template <class Rows, class Row>
class RankTable final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<Scan>(rank, run_.options.totals_only);
  }

 private:
  class Scan final : public TypedScan<Scan> {
   public:
    Scan(const RankContext& rank, bool totals_only) : rank_(rank), totals_only_(totals_only) { restart(); }

    void add(std::span<const Row> batch) {
      for (const Row& row : batch) {
        if (!totals_only_) rows_->write(row, *sink_);
        rows_->count(row);
      }
    }

    void discard(Stream /*stream*/) override { restart(); }

    void finish() override {
      rows_->write_totals(*sink_);
      sink_->commit();
    }

   private:
    void restart() {
      sink_ = rank_.tables.open(Rows::table, rank_.rank);
      rows_ = std::make_unique<Rows>(rank_.rank, rank_.symbols);
    }

    RankContext rank_;
    bool totals_only_;
    std::unique_ptr<RowSink> sink_;
    std::unique_ptr<Rows> rows_;
  };
};

/// The values of a map of totals by rising step, which each has as a member.
template <class Key, class Total>
std::vector<const Total*> by_step(const CachedMap<Key, Total>& totals, const Symbols& symbols) {
  std::vector<const Total*> sorted;
  sorted.reserve(totals.entries().size());
  for (const auto& entry : totals.entries()) sorted.push_back(&entry.second);
  sort_items(sorted, [&](const Total* a, const Total* b) {
    if (a->step != b->step) return step_precedes(symbols[a->step], symbols[b->step]);
    return a->order(symbols) < b->order(symbols);
  });
  return sorted;
}

}  // namespace rankfold
