#include <fmt/format.h>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "model/span_tree.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"
#include "tables/modes/module_table.hpp"

namespace rankfold {
namespace modes {
namespace {

double to_2_decimals(double value) { return std::round(100 * value) / 100; }

Value unquoted(Text shapes) {
  return shapes ? Value(between(*shapes, "\"", "\"").value_or(*shapes)) : Value();
}

/// The tasks of each call, by start.
std::vector<std::vector<uint32_t>> tasks_by_call(const std::vector<Task>& tasks,
                                                 const std::vector<CountedCall>& calls) {
  const SpanTree tree(calls);
  std::vector<std::vector<uint32_t>> by_call(calls.size());
  for (uint32_t index = 0; index < tasks.size(); ++index) {
    Span moment = tasks[index].origin;
    moment.end_ns = moment.start_ns;
    // In a job without devices, a task is an operator that may hold several calls.
    if (tasks[index].category != Category::kernel || tasks[index].track.is_host()) continue;
    if (const auto call = tree.innermost_in_process(moment)) by_call[*call].push_back(index);
  }
  for (std::vector<uint32_t>& own : by_call) sort_by(own, [&](uint32_t own) { return tasks[own].start_ns; });
  return by_call;
}

/// Returns each task's share of the peak. A format's conversion beside a product does none of its FLOPs.
std::vector<double> write_operator_mfu(const RankContext& rank, const std::vector<Task>& tasks,
                                       const std::vector<CountedCall>& calls) {
  std::vector<double> shares(tasks.size(), unknown);
  const auto by_call = tasks_by_call(tasks, calls);
  const Symbols& symbols = rank.symbols;
  write_rows(rank.tables, schema::operator_mfu, rank.rank, [&](RowSink& rows) {
    for (size_t index = 0; index < calls.size(); ++index) {
      const CountedCall& call = calls[index];
      const auto tflops_in = [&](int64_t time_ns) {
        return time_ns > 0 ? call.flops / static_cast<double>(time_ns) / 1e3 : unknown;
      };
      const auto add = [&](const Task& task, bool is_longest) {
        const double tflops = is_longest ? tflops_in(task.duration_ns()) : unknown;
        rows.add({rank.rank, symbols[task.origin.name], symbols[task.name], task.start_ns, task.end_ns,
                  static_cast<double>(task.duration_ns()), round_to_4_decimals(tflops / call.peak_tflops),
                  to_2_decimals(tflops), to_2_decimals(call.peak_tflops), call.flops, symbols[call.name],
                  unquoted(symbols[task.input_shapes != no_symbol ? task.input_shapes : call.shapes]),
                  unquoted(symbols[task.details.output_shapes]),
                  round_to_4_decimals(tflops_in(call.device_ns) / call.peak_tflops)});
        return tflops / call.peak_tflops;
      };
      const std::vector<uint32_t>& own = by_call[index];
      if (own.empty() && call.device == Track::host) add({{call}, call}, true);
      const auto longest = std::max_element(own.begin(), own.end(), [&](uint32_t a, uint32_t b) {
        return tasks[a].duration_ns() < tasks[b].duration_ns();
      });
      for (const uint32_t task : own) shares[task] = add(tasks[task], task == *longest);
    }
  });
  return shares;
}

OwnedText mean_shares(const ModuleRow& row, const std::vector<double>& shares) {
  const size_t kernel_count = row.tasks.size() / static_cast<size_t>(row.call_count);
  std::vector<std::string> means;
  for (size_t position = 0; position < kernel_count; ++position) {
    std::vector<double> known;
    for (size_t index = position; index < row.tasks.size(); index += kernel_count) {
      if (is_known(shares[row.tasks[index]])) known.push_back(shares[row.tasks[index]]);
    }
    if (!known.empty()) means.push_back(fmt::format("{:.2f}%", 100 * mean(known)));
  }
  return means.empty() ? OwnedText() : join(means, ",");
}

class OperatorMfu final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Task, Span, AutogradLink, CountedCall>>(
        [this, rank](auto& tasks, auto& modules, auto& links, auto& calls) {
          complete(calls, rank);
          const std::vector<double> shares = write_operator_mfu(rank, tasks, calls);
          write_rows(rank.tables, schema::module_mfu, rank.rank, [&](RowSink& rows) {
            for (const ModuleRow& row :
                 module_rows(tasks, std::move(modules), std::move(links), rank.symbols)) {
              const OwnedText means = mean_shares(row, shares);
              if (!means && row.module.starts_with(backward_prefix))
                continue;  // msprof-analyze lists none of them.
              rows.add({rank.rank, row.parents, row.module + row.suffix, row.operation, row.kernels,
                        static_cast<double>(row.time_ns), row.mean_ns(), row.call_count, means});
            }
          });
        });
  }

 private:
  void complete(std::vector<CountedCall>& calls, const RankContext& rank) const {
    std::erase_if(calls, [](const CountedCall& call) { return !is_known(call.flops); });
    sort_by(calls, &Span::start_ns);
    for (CountedCall& call : calls) call.peak_tflops = run_.options.peak_tflops.value_or(call.peak_tflops);
    if (calls.empty()) {
      report_unfit("FLOPs",
                   "operator_mfu needs the shapes of matrix products; profile with record_shapes=True", rank,
                   run_.issues);
    } else if (std::none_of(calls.begin(), calls.end(),
                            [](const CountedCall& call) { return is_known(call.peak_tflops); })) {
      report_unfit("peak",
                   "operator_mfu does not know the most TFLOP/s that this device reaches with this type, so "
                   "it gives no share of it; add --peak_tflops",
                   rank, run_.issues);
    }
  }
};

}  // namespace
}  // namespace modes

extern const AnalysisKind operator_mfu_mode{.modes = {"operator_mfu"},
                                            .tables = {&schema::operator_mfu, &schema::module_mfu},
                                            .streams = modes::module_streams.with({Stream::counted_calls}),
                                            .required_streams = {Stream::tasks},
                                            .make = make_analysis<modes::OperatorMfu>};

}  // namespace rankfold
