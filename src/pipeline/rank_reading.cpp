#include "pipeline/rank_reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/names.hpp"

namespace rankfold {
namespace {

class Fanout final : public BatchSink {
 public:
  Fanout(const RankContext& rank, const Analyses& analyses, std::optional<int64_t> only_step)
      : symbols_(rank.symbols), only_step_(only_step) {
    for (const auto& analysis : analyses) {
      if (analysis->streams().empty() || analysis->streams().has(Stream::probed) != rank.profile.is_probe)
        continue;
      wanted.add(analysis->streams());
      lacking.add(analysis->required_streams());
      subscribers_.emplace_back(analysis->streams(), analysis->scan(rank));
    }
  }

  void consume(std::span<const Operation> batch) override { pass_on(batch); }
  void consume(std::span<const Transfer> batch) override { pass_on(batch); }
  void consume(std::span<const Link> batch) override { pass_on(batch); }
  void consume(std::span<const Step> batch) override { pass_on(batch); }

  void consume(std::span<const Worker> batch) override { pass_on(batch); }
  void consume(std::span<const Function> batch) override { pass_on(batch); }
  void consume(std::span<const Kernel> batch) override { pass_on(batch); }
  void consume(std::span<const Collective> batch) override { pass_on(batch); }
  void consume(std::span<const ApiCall> batch) override { pass_on(batch); }
  void consume(std::span<const LaunchedWork> batch) override { pass_on(batch); }
  void consume(std::span<const Dispatch> batch) override { pass_on(batch); }
  void consume(std::span<const Mark> batch) override { pass_on(batch); }
  void consume(std::span<const HostStep> batch) override { pass_on(batch); }
  void consume(std::span<const Frequency> batch) override { pass_on(batch); }
  void consume(std::span<const Probed> batch) override { pass_on(batch); }
  void consume(std::span<const MemorySample> batch) override { pass_on(batch); }
  void discard(Stream stream) override {
    delivered.remove({stream});
    lacking.remove({stream});  // Its damage is on record.
    for (const auto& [streams, scan] : subscribers_) {
      if (streams.has(stream)) scan->discard(stream);
    }
  }

  void finish() {
    for (const auto& [streams, scan] : subscribers_) scan->finish();
  }

  StreamSet wanted;
  StreamSet delivered;
  StreamSet lacking;

 private:
  template <class Row>
  void pass_on(std::span<const Row> batch) {
    lacking.remove({Row::stream});
    std::vector<Row> selected;
    if (only_step_) {
      std::copy_if(batch.begin(), batch.end(), std::back_inserter(selected), [&](const Row& row) {
        if constexpr (requires { row.step; }) return step_number(symbols_[row.step]) == only_step_;
        return Row::stream == Stream::frequencies || probe_streams.has(Row::stream);
      });
      batch = selected;
    }
    if (batch.empty()) return;
    if (Row::stream != Stream::frequencies) delivered.add({Row::stream});
    for (const auto& [streams, scan] : subscribers_) {
      if (streams.has(Row::stream)) scan->consume(batch);
    }
  }

  const Symbols& symbols_;
  std::optional<int64_t> only_step_;
  std::vector<std::pair<StreamSet, std::unique_ptr<RankScan>>> subscribers_;
};

}  // namespace

bool read_rank(Capture& capture, Rank rank, const Analyses& analyses, std::optional<int64_t> only_step,
               TableStore& tables, Issues& issues) {
  Symbols symbols;
  Fanout fanout({rank, capture.profile, symbols, tables}, analyses, only_step);
  capture.read({fanout.wanted, symbols, fanout, issues});
  fanout.finish();
  for (const Stream stream : fanout.lacking.members()) {
    auto [subject, remedy] = capture.lack_of(stream);
    issues.push_back({IssueCode::missing_table, std::move(subject), capture.profile.path, std::move(remedy)});
  }
  if (only_step && fanout.delivered.empty()) {
    issues.push_back({IssueCode::missing_step, fmt::format("step {}", *only_step), capture.profile.path,
                      "the capture has no such step"});
  }
  return !fanout.delivered.empty();
}

}  // namespace rankfold
