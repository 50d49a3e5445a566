#include "synth/kineto_trace.hpp"

#include <fmt/core.h>

#include "model/names.hpp"
#include "output/output_file.hpp"
#include "support/text.hpp"

namespace rankfold::synth {
namespace {

constexpr int64_t base_time_ns = 1'759'300'074'000'000'000;

class TraceWriter {
 public:
  TraceWriter(const Recording& recording, const std::string& path) : recording_(recording), file_(path) {}

  void write() {
    std::vector<std::string> groups;
    for (const Group& group : recording_.groups) {
      const std::string tuple = group.members.tuple(", ");
      groups.push_back(fmt::format(
          R"({{"pg_name": "{}", "pg_desc": "{}", "backend_config": "cuda:nccl", "pg_size": {}, "ranks": [{}]}})",
          group.id, group.role, group.members.size(), tuple.substr(1, tuple.size() - 2)));
    }
    text_ = fmt::format(R"({{"schemaVersion": 1, "deviceProperties": [], "host_name": "{}",
"distributedInfo": {{"backend": "nccl", "rank": {}, "world_size": {}, "pg_config": [{}]}},
"traceEvents": [
  {{"name": "process_name", "ph": "M", "ts": 0, "pid": 1, "tid": 0, "args": {{"name": "python"}}}})",
                        recording_.host.label(), recording_.rank, recording_.spec.layout.world_size(),
                        join(groups, ", "));
    int64_t id = 0;
    for (const auto& [start_ns, end_ns] : recording_.step_windows_ns) {
      add("user_annotation", fmt::format("ProfilerStep#{}", ++id), start_ns, end_ns, R"("Ev Idx": 0)");
    }
    for (const Recording::Span& span : recording_.timeline) {
      const std::string ids = fmt::format(R"("External id": {0}, "correlation": {0})", ++id);
      add("cpu_op", "aten::run", span.start_ns, span.start_ns + 9000,
          fmt::format(R"("External id": {0}, "Record function id": 0, "Ev Idx": {0})", id));
      add("cuda_runtime", "cudaLaunchKernel", span.start_ns, span.start_ns + 4000, ids + R"(, "cbid": 211)");
      add_kernel(span, ids);
    }
    file_.append(text_ + fmt::format("\n], \"displayTimeUnit\": \"ms\", \"baseTimeNanoseconds\": {}}}\n",
                                     base_time_ns));
    file_.finish();
  }

 private:
  void add_kernel(const Recording::Span& span, const std::string& ids) {
    const bool is_compute = span.activity == Activity::compute;
    std::string arguments = fmt::format(
        R"({}, "device": {}, "context": 1, "stream": {}, "grid": [8, 1, 1], "block": [512, 1, 1])", ids,
        recording_.device, is_compute ? 7 : 20);
    if (is_compute) return add("kernel", span.kernel_type, span.start_ns, span.end_ns, arguments);
    const std::string_view kind =
        between(kind_of(recording_.symbols[span.name].value_or("")), "hcom_", "").value_or("");
    const std::string collective = kind == "receive"         ? "recv"
                                   : kind == "batchSendRecv" ? "coalesced"
                                                             : lower_case(kind);
    arguments += fmt::format(
        R"(, "Collective name": "{0}", "In msg nelems": {1}, "Out msg nelems": {1}, "dtype": "Float", "Process Group Name": "{2}")",
        collective, std::llround(span.size_mb * 1e6 / 4), span.group->id);
    if (kind == "send") arguments += fmt::format(R"(, "Dst Rank": {})", span.peer);
    add("kernel", fmt::format("ncclKernel_{}_RING_LL_Sum_float", is_point_to_point(kind) ? "SendRecv" : kind),
        span.start_ns, span.end_ns, arguments);
  }

  void add(std::string_view category, std::string_view name, int64_t start_ns, int64_t end_ns,
           std::string_view arguments) {
    const int64_t since_base_ns = start_ns - base_time_ns;
    text_ +=
        fmt::format(R"(,
  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": 7,
    "ts": {}.{:03}, "dur": {}.{:03},
    "args": {{{}}}
  }})",
                    category, name, category == "kernel" ? recording_.device : 41000, since_base_ns / 1000,
                    since_base_ns % 1000, (end_ns - start_ns) / 1000, (end_ns - start_ns) % 1000, arguments);
    if (text_.size() > size_t{1} << 20) file_.append(std::exchange(text_, {}));
  }

  const Recording& recording_;
  OutputFile file_;
  std::string text_;
};

}  // namespace

void write_kineto_trace(const Recording& recording, const std::string& path) {
  TraceWriter(recording, path).write();
}

}  // namespace rankfold::synth
