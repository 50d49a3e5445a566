#include "analyses/modes/meetings.hpp"
#include "analyses/modes/mode.hpp"
#include "analyses/registry.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold::modes {
namespace {

constexpr int64_t rated_mhz = 1800;
constexpr int64_t idle_mhz = 800;

class FrequencyAnalysis final : public Mode {
 public:
  explicit FrequencyAnalysis(const RunContext& run)
      : Mode(run, {&schema::idle_frequency, &schema::abnormal_frequency}, Stream::frequencies) {}

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Frequency>>([rank](const std::vector<Frequency>& samples) {
      std::set<int64_t> seen_mhz;
      for (const Frequency& sample : samples) seen_mhz.insert(sample.mhz);
      if (seen_mhz.empty() || seen_mhz == std::set{rated_mhz}) return;
      std::vector<std::string> numbers(seen_mhz.size());
      std::transform(seen_mhz.begin(), seen_mhz.end(), numbers.begin(),
                     [](int64_t mhz) { return std::to_string(mhz); });
      write_rows(
          rank.tables,
          seen_mhz == std::set{idle_mhz, rated_mhz} ? schema::idle_frequency : schema::abnormal_frequency,
          rank.rank, [&](RowSink& rows) {
            rows.add({rank.rank, "[" + join(numbers, ", ") + "]"});
          });
    });
  }
};

/// What a finding needs to speak of frequency. A capture may well lack it.
class WorkingFrequency final : public Mode {
 public:
  explicit WorkingFrequency(const RunContext& run)
      : Mode(run, {&schema::rank_frequency}, Stream::frequencies) {}
  [[nodiscard]] StreamSet required_streams() const override { return {}; }

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Frequency>>([rank](const std::vector<Frequency>& samples) {
      std::vector<double> working_mhz;
      for (const Frequency& sample : samples) {
        if (sample.mhz != idle_mhz) working_mhz.push_back(static_cast<double>(sample.mhz));
      }
      if (working_mhz.empty()) return;
      write_rows(rank.tables, schema::rank_frequency, rank.rank, [&](RowSink& rows) {
        rows.add({rank.rank, lower_quantile(working_mhz, 0), mean(working_mhz)});
      });
    });
  }
};

}  // namespace

std::unique_ptr<Analysis> make_freq_analysis(const RunContext& run) {
  return std::make_unique<FrequencyAnalysis>(run);
}
std::unique_ptr<Analysis> make_working_frequency(const RunContext& run) {
  return std::make_unique<WorkingFrequency>(run);
}

}  // namespace rankfold::modes
