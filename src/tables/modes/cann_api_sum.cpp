#include <unordered_map>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "tables/modes/statistics.hpp"

namespace rankfold::modes {
namespace {

/// The ranks' rows round as SQL does, halves up; the summary as NumPy does, halves to even.
double round_half_up(double value, int scale = 10) {
  return static_cast<double>(std::round(static_cast<long double>(value) * scale)) / scale;
}
double round_half_even(double value) { return std::rint(value * 10) / 10; }

struct RankCalls {
  OwnedText name;
  Rank rank = 0;
  Statistics rounded;  // With a population's deviation.

  static auto fields(auto& self) { return std::tie(self.name, self.rank, self.rounded); }
  bool operator<(const RankCalls& other) const {
    return std::tie(name, rank) < std::tie(other.name, other.rank);
  }
};

class ApiScan final : public TypedScan<ApiScan> {
 public:
  ApiScan(const RankContext& rank, Collector<RankCalls>& all) : rank_(rank), all_(all) {}
  void add(std::span<const RuntimeCall> batch) {
    for (const Span& call : batch) durations_[call.name].push_back(call.duration_ns());
  }
  void discard(Stream /*runtime_calls*/) override { durations_.clear(); }

  void finish() override {
    std::vector<RankCalls> own;
    for (const auto& [name, durations] : durations_) {
      Statistics figures = describe(durations);
      figures.deviation_ns = figures.population_deviation_ns();
      for (double* figure :
           {&figures.mean_ns, &figures.deviation_ns, &figures.first_quartile_ns, &figures.third_quartile_ns})
        *figure = round_half_up(*figure);
      own.push_back({owned(rank_.symbols[name]), rank_.rank, figures});
    }
    sort_items(own, [](const RankCalls& a, const RankCalls& b) {
      return std::tie(b.rounded.sum_ns, a.name) < std::tie(a.rounded.sum_ns, b.name);
    });
    double total_ns = 0;
    for (const RankCalls& calls : own) total_ns += calls.rounded.sum_ns;
    write_rows(rank_.tables, schema::api_per_rank, rank_.rank, [&](RowSink& rows) {
      for (const auto& [name, rank, figures] : own) {
        rows.add({name, round_half_up(figures.sum_ns * 100 / total_ns, 100), figures.sum_ns, figures.count,
                  figures.mean_ns, figures.least_ns, figures.first_quartile_ns, figures.median_ns,
                  figures.third_quartile_ns, figures.greatest_ns, figures.deviation_ns, rank});
      }
    });
    all_.add_all(std::move(own));
  }

 private:
  RankContext rank_;
  Collector<RankCalls>& all_;
  std::unordered_map<Symbol, Durations> durations_;
};

void add_call_summary(RowSink& rows, std::span<const RankCalls> ranks, double total_ns) {
  Statistics all{.sum_ns = 0};
  Durations doubled_medians;
  for (const auto& [name, rank, own] : ranks) {
    all.count += own.count;
    all.sum_ns += own.sum_ns;
    all.least_ns = std::fmin(all.least_ns, own.least_ns);
    all.first_quartile_ns = std::fmin(all.first_quartile_ns, own.first_quartile_ns);
    all.third_quartile_ns = std::fmax(all.third_quartile_ns, own.third_quartile_ns);
    all.greatest_ns = std::fmax(all.greatest_ns, own.greatest_ns);
    doubled_medians.push_back(std::llround(2 * own.median_ns));
  }
  const double mean_ns = all.sum_ns / all.count;
  double squares = 0;
  std::vector<std::string> quickest;
  std::vector<std::string> slowest;
  for (const auto& [name, rank, own] : ranks) {
    squares +=
        (own.count - 1) * std::pow(own.deviation_ns, 2) + own.count * std::pow(own.mean_ns - mean_ns, 2);
    if (own.least_ns == all.least_ns) quickest.push_back(std::to_string(rank));
    if (own.greatest_ns == all.greatest_ns) slowest.push_back(std::to_string(rank));
  }
  const double deviation_ns =
      ranks.size() == 1 ? ranks.front().rounded.deviation_ns : std::sqrt(squares / (all.count - 1));
  rows.add({ranks.front().name, round_half_even(quotient(all.sum_ns, total_ns) * 100), all.sum_ns, all.count,
            round_half_even(mean_ns), all.first_quartile_ns,
            round_half_even(describe(doubled_medians).median_ns / 2), all.third_quartile_ns, all.least_ns,
            all.greatest_ns, round_half_even(deviation_ns), join(quickest, ", "), join(slowest, ", ")});
}

class CannApiSum final : public Analysis {
 public:
  using Analysis::Analysis;
  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<ApiScan>(rank, own_);
  }
  void combine() override { all_ = gather_sorted(run_, own_); }

  void finish(TableStore& tables) override {
    double total_ns = 0;
    std::multimap<double, std::span<const RankCalls>, std::greater<>> by_sum;
    for (auto first = all_.cbegin(), end = first; first != all_.cend(); first = end) {
      double sum_ns = 0;
      for (; end != all_.cend() && end->name == first->name; ++end) sum_ns += end->rounded.sum_ns;
      by_sum.emplace(sum_ns, std::span(first, end));
      total_ns += sum_ns;
    }
    write_rows(tables, schema::api_all_ranks, 0, [&](RowSink& rows) {
      for (const auto& [sum_ns, ranks] : by_sum) add_call_summary(rows, ranks, total_ns);
    });
  }

 private:
  Collector<RankCalls> own_;
  std::vector<RankCalls> all_;
};

}  // namespace

}  // namespace rankfold::modes

namespace rankfold {

extern const AnalysisKind cann_api_sum_mode{.modes = {"cann_api_sum"},
                                            .tables = {&schema::api_per_rank, &schema::api_all_ranks},
                                            .streams = {Stream::runtime_calls},
                                            .required_streams = {Stream::runtime_calls},
                                            .make = make_analysis<modes::CannApiSum>};

}  // namespace rankfold
