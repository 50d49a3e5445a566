#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "diagnosis/cause_rows.hpp"
#include "graph/chain.hpp"
#include "model/batches.hpp"
#include "model/spooled_rows.hpp"
#include "support/spool.hpp"

namespace rankfold {

/// Why one rank was idle in each of its steps.
struct RankCauses {
  CauseRows own;  // Between the rank's own boundaries.
  CauseRows cut;  // Between the job's.

  static auto fields(auto& self) { return std::tie(self.own, self.cut); }
};

/// Where some of a rank's steps went, by name.
struct NamedTimes {
  struct Total {
    int64_t time_ns = 0;
    int64_t call_count = 0;

    /// Whole numbers, so that the order does not matter; and bounded, for damaged lengths.
    void add(const Total& other) {
      time_ns = std::min(time_ns + other.time_ns, INT64_MAX / 4);
      call_count += other.call_count;
    }
  };

  int64_t step_count = 0;
  std::map<std::pair<Cause, std::string>, int64_t> idle_ns;  // By cause and place.
  std::map<std::pair<SpanKind, std::string>, Total> totals;
  ByCause<int64_t> longest_idle_ns;
  int64_t dispatch_ns = 0;  // A part of the idle time for the host's code.

  static auto fields(auto& self) {
    return std::tie(self.step_count, self.idle_ns, self.totals, self.longest_idle_ns, self.dispatch_ns);
  }
};

/// One rank's idle times and totals, which wait in a spool until it is known what to ask of them.
class RankDetail final : public TypedSink<RankDetail> {
 public:
  static constexpr StreamSet streams{Stream::step_bounds, Stream::idle_times, Stream::span_totals};

  explicit RankDetail(Spool spool) : spool_(std::move(spool)) {}

  void add(std::span<const StepBounds> batch);
  void add(std::span<const IdleTime> batch);
  void add(std::span<const SpanTotal> batch);
  void discard(Stream stream) override;
  /// After the last add().
  void close(const Symbols& symbols);

  /// For a rank that the job has given other steps.
  void replace_bounds(std::vector<StepBounds> bounds);
  [[nodiscard]] bool empty() const { return idle_.empty() && totals_.empty(); }

  /// For each of its steps. One without the job's interval is cut at its own boundaries.
  [[nodiscard]] RankCauses causes(const std::map<StepId, Interval>& job_steps,
                                  const std::map<StepId, Interval>& stand_ins) const;
  [[nodiscard]] std::vector<graph::IdleRun> idle_runs() const;
  /// `steps` are sorted. For one thread at a time.
  [[nodiscard]] NamedTimes times_in(const std::vector<StepId>& steps) const;

 private:
  template <class Row>
  void keep(SpooledRows<Row>& rows, std::span<const Row> batch, Symbol Row::*name);
  /// Visits each part of an idle time that lies in one of `intervals`, with that one's index.
  void for_each_idle_part(const std::vector<Interval>& intervals, const auto& visit) const;
  [[nodiscard]] std::vector<Interval> own_intervals() const;
  [[nodiscard]] NamedTimes sum_up(const std::vector<StepId>& steps) const;

  Spool spool_;
  std::vector<StepBounds> added_bounds_;  // Until close().
  PagedArray<StepBounds> bounds_;
  SpooledRows<IdleTime> idle_;
  SpooledRows<SpanTotal> totals_;
  std::vector<bool> is_used_;  // By symbol.
  Blob names_;
  bool has_new_bounds_ = false;
  struct Answer {
    Blob steps;
    Blob times;
  };
  mutable std::optional<Answer> last_answer_;  // Hotspots, bottlenecks and the path mostly ask the same.
};

}  // namespace rankfold
