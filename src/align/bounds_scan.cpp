#include "align/bounds_scan.hpp"

#include "align/call_list.hpp"

namespace rankfold {
namespace {

class BoundsScan final : public TypedScan<BoundsScan> {
 public:
  BoundsScan(const RankContext& rank, ScannedSteps& all)
      : own_{rank.rank},
        profile_(rank.profile),
        all_(all),
        calls_(rank.symbols, CallList::Purpose::clocks),
        record_(all.spool) {}

  void add(std::span<const StepBounds> batch) {
    own_.bounds.insert(own_.bounds.end(), batch.begin(), batch.end());
  }
  /// There is one for each cycle.
  void add(std::span<const Course> batch) {
    Course course = batch.front();
    if (own_.course.end_ns != 0) {
      course.start_ns = own_.course.start_ns;
      course.evaluations_ns.merge(own_.course.evaluations_ns);
      course.slices.clear();
      course.served.insert(course.served.begin(), own_.course.served.begin(), own_.course.served.end());
    }
    own_.course = std::move(course);
  }
  void add(std::span<const BusyTime> batch) { record_.add(batch); }
  void add(std::span<const Message> batch) {
    for (const Message& message : batch) calls_.add(message);
  }

  void discard(Stream stream) override {
    if (stream == Stream::messages) calls_.clear();
    if (stream == Stream::step_bounds) own_.bounds.clear();
    if (stream == Stream::busy_times) record_ = BusyRecord(all_.spool);
  }

  void finish() override {
    if (own_.bounds.empty()) return;
    for (StepBounds& step : own_.bounds) {
      if (own_.course.evaluations_ns.contains(step.step) && step.flaw == StepFlaw::none)
        step.flaw = StepFlaw::evaluation;
    }
    calls_.move_to(all_.calls_by_group, own_.rank, profile_.host);
    record_.close();
    if (!record_.empty()) {
      std::vector<Interval> intervals;
      intervals.reserve(own_.bounds.size());
      for (const StepBounds& step : own_.bounds) intervals.push_back({no_symbol, step.start_ns, step.end_ns});
      own_.parts = record_.cut(intervals);
      all_.records.add({own_.rank, std::move(record_)});
    }
    all_.own_steps.add(std::move(own_));
  }

 private:
  OwnSteps own_;
  const RankProfile& profile_;
  ScannedSteps& all_;
  CallList calls_;
  BusyRecord record_;
};

}  // namespace

std::unique_ptr<RankScan> scan_bounds(const RankContext& rank, ScannedSteps& all) {
  return std::make_unique<BoundsScan>(rank, all);
}

}  // namespace rankfold
