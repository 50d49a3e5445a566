#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "analysis/products.hpp"
#include "model/batches.hpp"
#include "model/issue.hpp"
#include "model/job.hpp"
#include "model/names.hpp"
#include "model/table.hpp"
#include "parallel/communicator.hpp"
#include "rankfold/merge.hpp"
#include "support/number_pattern.hpp"
#include "support/sorting.hpp"
#include "support/workers.hpp"

namespace rankfold {

using ProductList = std::vector<std::type_index>;
template <class... Product>
ProductList products() {
  return {typeid(Product)...};
}

class Analysis;

struct RunContext {
  const Job& job;
  const RankSites& sites;  // The root's alone.
  Communicator& processes;
  const Workers& workers;
  Collector<Issue>& issues;
  Collector<std::pair<std::string, OwnedText>>& run_info;
  const MergeOptions& options;
  const std::map<Rank, DeferredRead>* baseline = nullptr;  // The profiles of --baseline_profiling_path.
  std::span<const NumberPattern> scaled;                   // Work whose time a replay will change.
};

/// All that an analysis declares of itself. The order in which analyses run follows from `needs` and `gives`.
struct AnalysisKind {
  std::vector<std::string> modes;  // That ask for it. None: it is part of every run.
  Tables tables;
  StreamSet streams;
  StreamSet required_streams;  // Those of its timeline streams whose absence is a fault.
  ProductList needs;
  ProductList gives;
  std::unique_ptr<Analysis> (*make)(const RunContext& run) = nullptr;
};

template <class Own>
std::unique_ptr<Analysis> make_analysis(const RunContext& run) {
  return std::make_unique<Own>(run);
}

struct RankContext {
  Rank rank;
  const RankProfile& profile;
  Symbols& symbols;
  TableStore& tables;
  const DeferredRead& deferred_read;
  const DeferredRead& read_spans;  ///< Reads its timeline, again if need be. Empty if it has none.
};

inline bool has_mode(const MergeOptions& options, std::string_view mode) {
  return std::find(options.modes.begin(), options.modes.end(), mode) != options.modes.end();
}

/// The mode `budget` is the diagnosis with every rank's timeline opened.
inline bool wants_every_budget(const MergeOptions& options) { return has_mode(options, "budget"); }

inline void write_rows(TableStore& store, const Table& table, int32_t position,
                       FunctionRef<void(RowSink&)> add_rows) {
  const auto rows = store.open(table, position);
  add_rows(*rows);
  rows->commit();
}

/// Collective. At the root, every process's items in order.
template <class Item, class Order = std::less<>>
std::vector<Item> gather_sorted(const RunContext& run, Collector<Item>& items, Order precedes = {}) {
  std::vector<Item> all = concatenate(run.processes, items.take());
  sort_items(all, precedes);
  return all;
}

inline void report_bad_values(const BadValues& bad, std::string_view subject, const RankContext& rank,
                              Collector<Issue>& issues, bool is_of_modes = false) {
  Issues found;
  bad.report(subject, rank.profile.path, found);
  for (Issue& issue : found) std::tie(issue.rank, issue.is_of_modes) = std::pair(rank.rank, is_of_modes);
  issues.add_all(std::move(found));
}

/// Says that a mode has nothing to work on here, which leaves the run complete.
inline void report_unfit(std::string subject, std::string detail, const RankContext& rank,
                         Collector<Issue>& issues) {
  issues.add({IssueCode::not_recorded, std::move(subject), rank.profile.path, std::move(detail),
              Severity::notice, rank.rank, true});
}

/// One analysis at work on one rank, in one thread.
class RankScan : public BatchSink {
 public:
  /// After the last batch.
  virtual void finish() = 0;
};

template <class Self>
using TypedScan = TypedSink<Self, RankScan>;

/// Gives each stream to the scans that it is for.
class ScanSet final : public RankScan {
 public:
  void add(StreamSet streams, std::unique_ptr<RankScan> scan) {
    scans_.emplace_back(streams, std::move(scan));
  }

  void consume(Stream stream, const Batch& batch) override {
    for (const auto& [streams, scan] : scans_) {
      if (streams.has(stream)) scan->consume(stream, batch);
    }
  }

  void discard(Stream stream) override {
    for (const auto& [streams, scan] : scans_) {
      if (streams.has(stream)) scan->discard(stream);
    }
  }

  void finish() override {
    for (const auto& [streams, scan] : scans_) scan->finish();
  }

 private:
  std::vector<std::pair<StreamSet, std::unique_ptr<RankScan>>> scans_;
};

/// A scan that keeps its rows, of which a rank has few enough, and hands them on at the end. Each type of row
/// must come from one stream. Damage to a stream costs all that came before it.
template <class... Row>
class KeepingScan final : public TypedScan<KeepingScan<Row...>> {
 public:
  using Finish = std::function<void(std::vector<Row>&...)>;

  explicit KeepingScan(Finish finish) : finish_(std::move(finish)) {}

  template <class Own>
  requires(std::is_same_v<Own, Row> || ...) void add(std::span<const Own> batch) {
    auto& rows = std::get<std::vector<Own>>(rows_);
    rows.insert(rows.end(), batch.begin(), batch.end());
  }
  void discard(Stream /*stream*/) override { rows_ = {}; }
  void finish() override { std::apply(finish_, rows_); }

 private:
  Finish finish_;
  std::tuple<std::vector<Row>...> rows_;
};

/// Every process has one object of each analysis, which goes through three stages.
class Analysis {
 public:
  explicit Analysis(const RunContext& run) : run_(run) {}
  virtual ~Analysis() = default;

  /// False for a declared table that this run has no use for.
  [[nodiscard]] virtual bool writes(const Table& /*table*/) const { return true; }
  /// Those that this run wants beside the declared ones.
  [[nodiscard]] virtual StreamSet extra_streams() const { return {}; }

  /// Called from many threads, for each rank of this process, if the analysis declares streams.
  virtual std::unique_ptr<RankScan> scan(const RankContext& /*rank*/) { return nullptr; }
  /// Collective, once all ranks are read. Kernels that it adds to `found` make the merge read them again.
  virtual void review_reading(MeetingKernels& /*found*/) {}
  /// Collective: brings together what the scans left, and gives its products.
  virtual void combine() {}
  /// Writes the remaining rows. It may use the workers, but no collective.
  virtual void finish(TableStore& /*tables*/) {}

 protected:
  /// From combine() on. Throws std::out_of_range for a product that the analysis did not declare.
  template <class Product>
  [[nodiscard]] const Product& need() const {
    return *static_cast<const Product*>(needed_.at(typeid(Product)));
  }
  /// `product` must last as long as the analysis.
  template <class Product>
  void give(const Product& product) {
    given_[typeid(Product)] = &product;
  }

  RunContext run_;

 private:
  friend class AnalysisSet;
  std::map<std::type_index, const void*> needed_;
  std::map<std::type_index, const void*> given_;
};

}  // namespace rankfold
