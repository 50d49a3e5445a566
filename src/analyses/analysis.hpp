#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include "model/batches.hpp"
#include "model/issue.hpp"
#include "model/job.hpp"
#include "model/names.hpp"
#include "model/table.hpp"
#include "parallel/communicator.hpp"
#include "rankfold/merge.hpp"
#include "support/workers.hpp"

namespace rankfold {

struct UsedGroup {
  OwnedText name;
  bool is_point_to_point = false;
  RankSet members;  // As declared, else as seen.
  const Group* declared = nullptr;
};

struct RankStep {
  OwnedText step;
  Rank rank = 0;
  std::optional<int32_t> device;
  StepTimes times;
  bool is_outside_steps = false;

  static auto fields(auto& self) {
    return std::tie(self.step, self.rank, self.device, self.times, self.is_outside_steps);
  }
};

/// What the root has learnt. An analysis fills its part in combine(), for those registered after it.
struct Facts {
  RankSites sites;
  std::vector<UsedGroup> groups;
  std::vector<RankStep> steps;  // By step, rank and device.
  std::map<std::string, OwnedText> run_info;
};

struct RunContext {
  const Job& job;
  Communicator& processes;
  const Workers& workers;
  Facts& facts;
  Collector<Issue>& issues;
  const MergeOptions& options;
};

struct RankContext {
  Rank rank;
  const RankProfile& profile;
  Symbols& symbols;
  TableStore& tables;
};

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
  std::sort(all.begin(), all.end(), precedes);
  return all;
}

inline void report_bad_values(const BadValues& bad, std::string_view subject, const RankContext& rank,
                              Collector<Issue>& issues) {
  Issues found;
  bad.report(subject, rank.profile.path, found);
  for (Issue& issue : found) issue.rank = rank.rank;
  issues.add_all(std::move(found));
}

/// One analysis at work on one rank, in one thread.
class RankScan : public BatchSink {
 public:
  /// After the last batch.
  virtual void finish() = 0;
};

/// Every process has one object of each analysis, which goes through three stages.
class Analysis {
 public:
  explicit Analysis(const RunContext& run) : run_(run) {}
  virtual ~Analysis() = default;

  [[nodiscard]] virtual Tables tables() const = 0;
  [[nodiscard]] virtual StreamSet streams() const { return {}; }

  /// Those of its timeline streams whose absence is a fault.
  [[nodiscard]] virtual StreamSet required_streams() const { return {}; }

  /// Called from many threads, for each rank of this process, unless streams() is empty.
  virtual std::unique_ptr<RankScan> scan(const RankContext& /*rank*/) { return nullptr; }
  /// Collective: brings together what the scans left.
  virtual void combine() {}
  /// Writes the remaining rows. It may use the workers, but no collective.
  virtual void finish(TableStore& /*tables*/) {}

 protected:
  RunContext run_;
};

using MakeAnalysis = std::unique_ptr<Analysis> (*)(const RunContext&);

}  // namespace rankfold
