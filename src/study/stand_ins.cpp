#include "study/stand_ins.hpp"

#include <fmt/format.h>

#include "model/schema.hpp"
#include "model/views.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// What the tables of msprof-analyze, or of an earlier version, say of one that it did not write. Empty if
/// nothing.
std::string_view derivation_of(const Table& table) {
  if (&table == &schema::rank_step_time) return views::rank_step_time_of_version_1;
  if (&table == &schema::link_total) {
    return "SELECT group_name, CAST(src_rank AS INTEGER), CAST(dst_rank AS INTEGER), transport_type, "
           "transit_size * 1e6, "
           "transit_time * 1e3 FROM ClusterCommunicationMatrix WHERE hccl_op_name = 'Total Op Info'";
  }
  if (&table == &schema::operation_total) {
    return "SELECT group_name, (SELECT nullif(pg_name, '') FROM CommunicationGroupMapping g WHERE "
           "g.group_name = t.group_name), "
           "substr(hccl_op_name, 1, instr(hccl_op_name || '__', '__') - 1), count(DISTINCT rank_id), "
           "count(*), "
           "sum(elapsed_time) * 1e3, sum(transit_time) * 1e3 FROM ClusterCommunicationTime t "
           "WHERE hccl_op_name != 'Total Op Info' GROUP BY 1, 3";
  }
  if (&table == &schema::rank_device_map) {
    return "SELECT *, NULL, NULL, NULL FROM (SELECT CAST(\"index\" AS INTEGER) FROM ClusterStepTraceTime "
           "WHERE type = 'rank' "
           "UNION SELECT rank_id FROM ClusterCommunicationTime)";
  }
  return "";
}

}  // namespace

std::string stand_ins_for(ForeignDatabase& database, const Table* ignored) {
  std::vector<std::string> stand_ins{"unused AS (SELECT 0)"};
  for (const Table* table : schema::all_tables()) {
    std::vector<std::string> names;
    std::vector<std::string> cells;
    const bool is_present = table != ignored && database.has_table(table->name);
    for (const Column& column : table->columns) {
      names.push_back(sql_identifier(column.name));
      cells.push_back(is_present && database.has_column(table->name, column.name) ? names.back() : "NULL");
    }
    if (cells == names) continue;
    std::string select(is_present ? "" : derivation_of(*table));
    if (select.empty()) {
      select = fmt::format("SELECT {} {}", join(cells, ", "),
                           is_present ? fmt::format("FROM main.{}", table->name) : "WHERE 0");
    }
    stand_ins.push_back(fmt::format("{} ({}) AS ({})", table->name, join(names, ", "), select));
  }
  return join(stand_ins, ", ");
}

}  // namespace rankfold
