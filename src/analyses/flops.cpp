#include "analyses/analysis.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace {

struct FlopSum {
  int64_t call_count = 0;
  double flops = 0;
  double time_us = 0;
  double rated_flops = 0;  // Those with a known peak,
  double ideal_us = 0;     // and the time that they would take at it.
  double peak_tflops = unknown;

  void add(const CountedCall& call, double own_peak_tflops) {
    ++call_count;
    flops += call.flops;
    time_us += static_cast<double>(call.device_ns) / 1e3;
    peak_tflops = own_peak_tflops;
    if (!is_known(peak_tflops)) return;
    rated_flops += call.flops;
    ideal_us += call.flops / peak_tflops / 1e6;
  }
};

class FlopScan final : public TypedScan<FlopScan> {
 public:
  FlopScan(const RankContext& rank, std::optional<double> peak_tflops)
      : rank_(rank), peak_tflops_(peak_tflops) {}

  void add(std::span<const CountedCall> batch) {
    const Symbols& symbols = rank_.symbols;
    for (const CountedCall& call : batch) {
      const double peak_tflops = peak_tflops_.value_or(call.peak_tflops);
      by_operator_[{symbols[call.name], symbols[call.shapes], symbols[call.data_type]}].add(call,
                                                                                            peak_tflops);
      if (symbols[call.step] != outside_steps_name)
        by_step_[step_id_of(symbols[call.step])].add(call, peak_tflops);
    }
  }
  void add(std::span<const StepBounds> batch) {
    for (const StepBounds& step : batch) steps_us_[step.step] = microseconds_of(step.end_ns - step.start_ns);
  }
  void discard(Stream stream) override {
    if (stream == Stream::step_bounds) return steps_us_.clear();
    by_operator_.clear();
    by_step_.clear();
  }

  void finish() override {
    if (by_operator_.empty()) return;
    write_rows(rank_.tables, schema::operator_flops, rank_.rank, [&](RowSink& rows) {
      for (const auto& [key, sum] : by_operator_) {
        const double tflops = sum.flops / sum.time_us / 1e6;
        rows.add({rank_.rank, key[0], key[1], key[2], sum.call_count, sum.flops, sum.time_us, tflops,
                  sum.peak_tflops, tflops / sum.peak_tflops});
      }
    });
    write_rows(rank_.tables, schema::step_flops, rank_.rank, [&](RowSink& rows) {
      for (const auto& [step, sum] : by_step_) {
        const double step_us = steps_us_[step] > 0 ? steps_us_[step] : unknown;
        rows.add({rank_.rank, step_value(step), sum.flops, sum.time_us, step_us, sum.flops / step_us / 1e6,
                  sum.rated_flops >= 0.95 * sum.flops ? sum.ideal_us / step_us : unknown});
      }
    });
  }

 private:
  RankContext rank_;
  std::optional<double> peak_tflops_;
  std::map<std::array<Text, 3>, FlopSum> by_operator_;  // By name, shapes and type.
  std::map<StepId, FlopSum> by_step_;
  std::map<StepId, double> steps_us_;
};

class Flops final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<FlopScan>(rank, run_.options.peak_tflops);
  }
};

}  // namespace

extern const AnalysisKind flops_analysis{.modes = {"all", "operator_mfu"},
                                         .tables = {&schema::operator_flops, &schema::step_flops},
                                         .streams = {Stream::counted_calls, Stream::step_bounds},
                                         .make = make_analysis<Flops>};

}  // namespace rankfold
