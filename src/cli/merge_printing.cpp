#include "cli/merge_printing.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace rankfold::cli {
namespace {

constexpr uint64_t insight_limit_bytes = uint64_t{20} << 30;

double total_seconds(const MergeResult& result) {
  double seconds = 0;
  for (const PhaseTime& time : result.phases) seconds += time.seconds;
  return seconds;
}

void print_agent_object(ExitStatus status, const std::string& message_fields) {
  fmt::print(R"({{"status": "{}", "code": {}, "message": {{{}}}, "suggestion": ""}})"
             "\n",
             status == ExitStatus::done ? "success" : "error", static_cast<int>(status), message_fields);
  std::fflush(stdout);
}

}  // namespace

void print_warnings(const MergeResult& result, bool is_totals_only) {
  for (const std::string& line : result.warnings) fmt::print(stderr, "rankfold: {}\n", line);
  if (result.database_bytes > insight_limit_bytes) {
    fmt::print(stderr,
               "rankfold: notice: MindStudio Insight refuses files over 20 GiB; {} makes a smaller one\n",
               is_totals_only ? "--step_id or --rank_list" : "--totals-only");
  }
}

void print_result(const MergeResult& result, std::optional<Summary> summary) {
  fmt::print("Merged {} of {} in {:.2f} s ({} x {}): {}, {}\n{}\n", result.found_ranks,
             counted(result.expected_ranks, "rank"), total_seconds(result),
             counted(result.process_count, "process"), counted(result.thread_count, "thread"),
             counted(result.row_count, "row"), readable_size(result.database_bytes),
             printable(result.database_path));
  if (!summary) summary = summarise(StoredResult(result.database_path));
  if (!summary->timeline_command.empty())
    summary->timeline_command = timeline_command_for(result.database_path);
  fmt::print("\n{}", summary_text(*summary));
}

void print_timings(const MergeResult& result, std::FILE* stream) {
  const double total = total_seconds(result);
  const auto line = [&](std::string_view name, double seconds) {
    fmt::print(stream, "  {:<16}{:8.3f} s {:5.1f} %\n", name, seconds, 100 * seconds / total);
  };
  fmt::print(stream, "Timings\n");
  for (const PhaseTime& time : result.phases) line(time.phase, time.seconds);
  line("total", total);
  line("serial at rank 0", result.serial_seconds);
  fmt::print(stream, "  rank 0 received {} bytes, and used {:.3f} s of CPU\n", result.root_received_bytes,
             result.root_cpu_seconds);
}

void print_agent_result(const MergeResult& result, ExitStatus status) {
  std::vector<std::string> warnings;
  warnings.reserve(result.warnings.size());
  for (const std::string& line : result.warnings) warnings.push_back(json_quoted(line));
  print_agent_object(
      status, fmt::format(R"("db_path": {}, "expected_ranks": {}, "found_ranks": {}, "warnings": [{}])",
                          json_quoted(result.database_path), result.expected_ranks, result.found_ranks,
                          join(warnings, ", ")));
}

void print_agent_failure(const std::exception& error, ExitStatus status) {
  print_agent_object(status, R"("err": )" + json_quoted(error.what()));
}

}  // namespace rankfold::cli
