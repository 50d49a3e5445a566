#include "analyses/analysis.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace {

class TotalsScan final : public TypedScan<TotalsScan> {
 public:
  explicit TotalsScan(const RankContext& rank) : rank_(rank) {}

  void add(std::span<const Worker> batch) {
    if (!workers_) workers_ = rank_.tables.open(schema::worker_time, rank_.rank);
    for (const Worker& row : batch) {
      workers_->add({rank_.rank, rank_.symbols[row.name], row.busy_us, row.wait_us, row.overhead_us,
                     row.total_us, row.tasks, row.spin_us, row.mpi_wait_us});
    }
  }
  void add(std::span<const Function> batch) {
    if (!functions_) functions_ = rank_.tables.open(schema::function_time, rank_.rank);
    for (const Function& row : batch)
      functions_->add({rank_.rank, rank_.symbols[row.name], row.calls, row.time_us});
  }
  void discard(Stream stream) override { (stream == Stream::workers ? workers_ : functions_).reset(); }
  void finish() override {
    if (workers_) workers_->commit();
    if (functions_) functions_->commit();
  }

 private:
  RankContext rank_;
  std::unique_ptr<RowSink> workers_;
  std::unique_ptr<RowSink> functions_;
};

/// The times of workers and functions, from tools that report totals.
class Totals final : public Analysis {
 public:
  using Analysis::Analysis;
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<TotalsScan>(rank);
  }
};

}  // namespace

extern const AnalysisKind totals_analysis{.tables = {&schema::worker_time, &schema::function_time},
                                          .streams = {Stream::workers, Stream::functions},
                                          .make = make_analysis<Totals>};

}  // namespace rankfold
