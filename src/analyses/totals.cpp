#include "analyses/registry.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace {

class TotalsScan final : public RankScan {
 public:
  explicit TotalsScan(const RankContext& rank) : rank_(rank) {}

  void consume(std::span<const Worker> batch) override {
    if (!workers_) workers_ = rank_.tables.open(schema::worker_time, rank_.rank);
    for (const Worker& row : batch) {
      workers_->add({rank_.rank, rank_.symbols[row.name], row.busy_us, row.wait_us, row.overhead_us,
                     row.total_us, row.tasks, row.spin_us, row.mpi_wait_us});
    }
  }
  void consume(std::span<const Function> batch) override {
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
  [[nodiscard]] Tables tables() const override { return {&schema::worker_time, &schema::function_time}; }
  [[nodiscard]] StreamSet streams() const override { return {Stream::workers, Stream::functions}; }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<TotalsScan>(rank);
  }
};

}  // namespace

std::unique_ptr<Analysis> make_totals(const RunContext& run) { return std::make_unique<Totals>(run); }

}  // namespace rankfold
