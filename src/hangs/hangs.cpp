#include "analysis/analysis.hpp"
#include "hangs/hang_words.hpp"
#include "hangs/late_enqueues.hpp"
#include "model/schema.hpp"

namespace rankfold::hangs {
namespace {

class DumpScan final : public TypedScan<DumpScan> {
 public:
  DumpScan(const RankContext& rank, Collector<RankPosition>& positions, Collector<Rank>& unreadable,
           LateEnqueues& enqueues)
      : rank_(rank), positions_(positions), unreadable_(unreadable), enqueues_(enqueues) {}

  void add(std::span<const DumpMoment> batch) { moment_ = batch.front(); }
  void add(std::span<const DumpedGroup> batch) { groups_.insert(groups_.end(), batch.begin(), batch.end()); }
  void add(std::span<const DumpedMessage> batch) {
    messages_.insert(messages_.end(), batch.begin(), batch.end());
  }
  void discard(Stream /*stream*/) override { moment_.reset(); }

  void finish() override {
    if (!moment_) return unreadable_.add(rank_.rank);
    positions_.add(position_of(rank_.rank, *moment_, groups_, messages_, rank_.symbols));
    enqueues_.add(rank_.rank, groups_, messages_, rank_.symbols);
  }

 private:
  RankContext rank_;
  Collector<RankPosition>& positions_;
  Collector<Rank>& unreadable_;
  LateEnqueues& enqueues_;
  std::optional<DumpMoment> moment_;
  std::vector<DumpedGroup> groups_;
  std::vector<DumpedMessage> messages_;
};

class Hangs final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] bool writes(const Table& /*table*/) const override { return run_.job.has_dumps; }

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<DumpScan>(rank, positions_, unreadable_, enqueues_);
  }

  void combine() override {
    if (!run_.job.has_dumps) return;
    auto positions = gather_sorted(run_, positions_, [](auto& a, auto& b) { return a.rank < b.rank; });
    RankSet unreadable(concatenate(run_.processes, unreadable_.take()));
    if (run_.processes.is_root()) {
      run_.run_info.add({"dumps", std::to_string(positions.size())});
      const Snapshot& snapshot = snapshot_.emplace(std::move(positions), std::move(unreadable), run_.job);
      hangs_ = find_hangs(snapshot);
      report_uncounted_rank(snapshot.world_size());
      if (hangs_.empty() && !snapshot.positions.empty())
        run_.run_info.add({"no_hang", progress_words(snapshot)});
    }
    if (broadcast(run_.processes, hangs_.empty())) late_ = enqueues_.habitually_late(run_);
  }

  void finish(TableStore& tables) override {
    if (!snapshot_) return;
    const auto hangs = tables.open(schema::hang, 0);
    const auto ranks = tables.open(schema::hang_rank, 0);
    int id = 0;
    for (const Hang& hang : hangs_) {
      const HangWords words = words_for(hang, *snapshot_, run_.sites);
      hangs->add({++id, words.cause, stated_name(hang.call->group), hang.call->sequence, hang.call->operation,
                  words.location, words.evidence, words.advice, words.doubt});
      for (const Rank rank : hang.culprits.to_vector()) {
        const auto wait = hang.culprits_waiting.find(rank);
        add_rank(*snapshot_, *ranks,
                 {id, rank, "culprit", wait == hang.culprits_waiting.end() ? Value() : Value(wait->second)});
      }
      for (const auto& [rank, awaited] : hang.waiting)
        add_rank(*snapshot_, *ranks, {id, rank, "waiting", awaited});
    }
    hangs->commit();
    ranks->commit();
    write_rows(tables, schema::hang_wait, 0, [&](RowSink& rows) {
      for (const Snapshot::Stop& stop : snapshot_->stops) {
        if (!hangs_.empty() && !stop.was_passed && !stop.awaited.empty())
          rows.add({RankSet(stop.present).ranges(), RankSet(stop.awaited).ranges()});
      }
    });
    write_rows(tables, schema::late_enqueue, 0, [&](RowSink& rows) {
      for (const auto& [rank, habit] : late_)
        rows.add({rank, habit.calls, habit.late_calls,
                  static_cast<double>(habit.late_ns) / 1e3 / static_cast<double>(habit.late_calls)});
    });
  }

 private:
  /// Where no dump states the job's size, only the others' waiting shows that the highest rank is missing.
  void report_uncounted_rank(Rank next_rank) const {
    if (std::any_of(hangs_.begin(), hangs_.end(),
                    [&](const Hang& hang) { return hang.culprits.contains(next_rank); }))
      run_.issues.add({IssueCode::missing_rank, "profile", "",
                       "none was found, and the others wait for a rank above them", Severity::warning,
                       next_rank});
  }

  /// Completes `row` with the rank's own call.
  static void add_rank(const Snapshot& snapshot, RowSink& rows, std::vector<Value> row) {
    const RankPosition* position = snapshot[static_cast<Rank>(row[1].integer)];
    const RecordedCall* call = nullptr;
    if (position != nullptr && position->last_ended) call = &*position->last_ended;
    if (position != nullptr && !position->current.empty()) call = &position->current.front();
    if (call != nullptr)
      row.insert(row.end(), {call->operation, call->location, stated_name(call->group),
                             snapshot.group_of(*call).role, call->sequence});
    row.resize(schema::hang_rank.columns.size());
    rows.add_row(row);
  }

  Collector<RankPosition> positions_;
  Collector<Rank> unreadable_;
  LateEnqueues enqueues_;
  std::optional<Snapshot> snapshot_;
  std::vector<Hang> hangs_;
  std::map<Rank, LateEnqueues::Habit> late_;
};

}  // namespace
}  // namespace rankfold::hangs

namespace rankfold {

extern const AnalysisKind hangs_analysis{
    .tables = {&schema::hang, &schema::hang_rank, &schema::hang_wait, &schema::late_enqueue},
    .streams = dump_streams,
    .make = make_analysis<hangs::Hangs>};

}  // namespace rankfold
