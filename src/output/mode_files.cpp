#include "output/mode_files.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "model/mode_schema.hpp"
#include "model/result_files.hpp"
#include "model/schema.hpp"
#include "output/output_file.hpp"
#include "support/csv_cell.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

struct ModeFile {
  std::string_view name;  // In a folder named for its mode.
  const Table* table;
  std::string_view headings;  // Empty: the columns' names, with times in microseconds.
};

constexpr auto mode_files = std::to_array<ModeFile>({
    {"hccl_sum/all_stats.csv", &schema::hccl_all_ranks},
    {"hccl_sum/rank_stats.csv", &schema::hccl_per_rank},
    {"hccl_sum/top_op_stats.csv", &schema::hccl_top_operations},
    {"hccl_sum/group_name_map.csv", &schema::hccl_groups},
    {"compute_op_sum/all_stats.csv", &schema::compute_all_ranks},
    {"compute_op_sum/rank_stats_by_optype.csv", &schema::compute_by_type},
    {"compute_op_sum/rank_stats_by_opname.csv", &schema::compute_by_name},
    {"cann_api_sum/rank_stats.csv", &schema::api_per_rank},
    {"cann_api_sum/all_stats.csv", &schema::api_all_ranks},
    {"mstx_sum/mark_stats.csv", &schema::marks},
    {"mstx_sum/all_fwk_stats.csv", &schema::marks_framework},
    {"mstx_sum/all_cann_stats.csv", &schema::marks_runtime},
    {"mstx_sum/all_device_stats.csv", &schema::marks_device},
    {"cluster_time_summary/cluster_time_summary.csv", &schema::time_summary,
     "Rank,Step,Step Time(us),Computation(us),Communication Not Overlap Computation(us),Communication "
     "Overlap Computation(us),Communication(us),"
     "Free(us),Communication Wait Stage Time(us),Communication Transmit Stage Time(us),Memory(us),Memory Not "
     "Overlap Computation Communication(us)"},
    {"cluster_time_compare_summary/cluster_time_compare_summary.csv", &schema::time_comparison},
    {"slow_rank/rank_stats.csv", &schema::slow_rank},
    {"slow_rank/slow_op_stats.csv", &schema::slow_operations},
    {"slow_link/slow_link_sum.csv", &schema::slow_link_summary},
    {"slow_link/slow_link_ops.csv", &schema::slow_link_operations},
    {"free_analysis/free_analysis.csv", &schema::free_gaps,
     "Rank ID,Start Time(us),End Time(us),Duration(us),Pytorch Idle Time(us),Cann Idle Time(us),Reason,"
     "Pytorch Idle Time Exact(us),Cann Idle Time Exact(us)"},
    {"communication_time_sum/cluster_communication_time.csv", &schema::communication_time},
    {"communication_time_sum/cluster_communication_bandwidth.csv", &schema::communication_bandwidth},
    {"communication_matrix_sum/cluster_communication_matrix.csv", &schema::communication_matrix},
    {"computational_op_masking/computational_operator_masking_linearity.csv", &schema::masking},
    {"communication_bottleneck/communication_bottleneck.csv", &schema::communication_bottleneck,
     "Start Time(us),End Time(us),Duration(us),Communication Op,Slow Rank ID,Fast Rank ID,Reason,Longer "
     "Op,Longer By(us),Later Op,Later By(us),Longer Call,Longer Call By(us),Later Call,Later Call By(us)"},
    {"module_statistic/module_statistic.csv", &schema::module_statistic},
    {"operator_mfu/operator_mfu.csv", &schema::operator_mfu},
    {"operator_mfu/module_mfu.csv", &schema::module_mfu},
    {"calibrate_npu_gpu/compare_profile_report.csv", &schema::calibration},
    {"calibrate_npu_gpu/sides.csv", &schema::calibration_side},
    {"mstx2commop/mstx_communication_op.csv", &schema::marked_operations},
    {"p2p_pairing/p2p_pairing.csv", &schema::p2p_pairing},
    {"pp_chart/p2p_pairing.csv", &schema::p2p_pairing},
    {"pp_chart/step_task_info.csv", &schema::pipeline_tasks},
});

void write_mode_file(const SqlConnection& database, const ModeFile& file, const std::string& path) {
  std::vector<std::string> headings;
  std::vector<std::string> cells;
  for (const Column& column : file.table->columns) {
    // A duration in microseconds is easier to read, but a moment would lose digits.
    const auto stem =
        column.name == "startNs" || column.name == "endNs" ? std::nullopt : between(column.name, "", "Ns");
    headings.push_back(stem ? fmt::format("{}(Us)", *stem) : csv_cell(column.name));
    cells.push_back(sql_identifier(column.name) + (stem ? " / 1e3" : ""));
  }
  OutputFile output(path);
  std::string text = (file.headings.empty() ? join(headings, ",") : std::string(file.headings)) + '\n';
  database.query(fmt::format("SELECT {} FROM {}", join(cells, ", "), file.table->name),
                 [&](const SqlRow& row) {
                   for (int column = 0; column < static_cast<int>(cells.size()); ++column) {
                     append_csv_cell(text, row, column);
                     text += ',';
                   }
                   text.back() = '\n';
                   if (text.size() > size_t{1} << 20) output.append(std::exchange(text, {}));
                 });
  output.append(text);
  output.finish();
}

}  // namespace

std::vector<std::string> mode_file_names() {
  std::vector<std::string> names(mode_files.size());
  std::transform(mode_files.begin(), mode_files.end(), names.begin(),
                 [](const ModeFile& file) { return file.name; });
  return names;
}

void write_mode_files(ResultFolder& folder, const std::vector<std::string>& modes, bool keeps_earlier) {
  const SqlConnection database = folder.open_database();
  for (const ModeFile& file : mode_files) {
    const bool is_asked_for =
        std::find(modes.begin(), modes.end(), split(file.name, '/').front()) != modes.end();
    const bool is_wanted =
        is_asked_for || (keeps_earlier && std::filesystem::exists(folder.published_path(file.name)));
    if (is_wanted && database.has_table(file.table->name))
      write_mode_file(database, file, folder.stage(file.name));
  }
}

}  // namespace rankfold
