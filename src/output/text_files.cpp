#include "output/text_files.hpp"

#include <fmt/format.h>

#include <functional>

#include "model/batches.hpp"
#include "output/communication_text.hpp"
#include "output/profiler_json.hpp"
#include "support/csv_cell.hpp"
#include "support/sqlite.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

RankSet parse_tuple(std::string_view tuple) {
  return RankSet::parse(between(tuple, "(", ")").value_or(tuple));
}

/// As Python prints a tuple.
std::string python_tuple(const RankSet& ranks) {
  return ranks.size() == 1 ? fmt::format("({},)", ranks.at(0)) : ranks.tuple(", ");
}

std::string json_list(const RankSet& ranks) {
  const std::string tuple = ranks.tuple(", ");
  return "[" + tuple.substr(1, tuple.size() - 2) + "]";
}

void write_step_csv(const SqlConnection& database, const std::string& path) {
  bool has_layout = false;
  database.query("SELECT 1 FROM ClusterStepTraceTime WHERE type = 'rank' AND dp_index NOT NULL LIMIT 1",
                 [&](const SqlRow&) { has_layout = true; });
  std::string text = "Step,Type,Index";
  for (const std::string_view heading : step_time_headings) text.append(",").append(heading);
  text += has_layout ? ",DP Index,PP Index,TP Index\n" : "\n";

  constexpr int first_time = 3;
  constexpr int first_index = first_time + step_time_fields.size();
  database.query("SELECT * FROM ClusterStepTraceTime", [&](const SqlRow& row) {
    const std::string_view type = row.text(1).value_or("");
    const std::string_view index = row.text(2).value_or("");
    text += fmt::format("{},{},{}", csv_cell(row.text(0).value_or("")), type,
                        type == "stage" ? csv_cell(python_tuple(parse_tuple(index))) : std::string(index));
    for (int column = first_time; column < first_index; ++column) {
      text += ',';
      if (!row.is_null(column)) profiler_json::append_number(text, row.real(column));
    }
    for (int column = first_index; has_layout && column < first_index + 3; ++column) {
      text.append(",").append(row.text(column).value_or(""));
    }
    text += '\n';
  });
  write_file(path, text);
}

/// Also gives the key under which the other two files list each group: its merged members.
GroupKeys write_group_json(const SqlConnection& database, const RankSet& merged_ranks,
                           const std::string& path) {
  std::map<std::string, std::vector<std::string>, std::less<>> lists{{"collective", {}}, {"p2p", {}}};
  std::vector<std::string> details;
  std::map<std::string, std::vector<Rank>> members_by_group;
  database.query(
      "SELECT type, rank_set, group_name, group_id, pg_name FROM CommunicationGroupMapping",
      [&](const SqlRow& row) {
        const auto text = [&](int column) { return std::string(row.text(column).value_or("")); };
        const RankSet members = parse_tuple(text(1));
        std::vector<Rank> merged = members.to_vector();
        std::erase_if(merged, [&](Rank rank) { return !merged_ranks.contains(rank); });
        lists[text(0)].push_back(json_list(RankSet(merged)));
        details.push_back(fmt::format(
            R"({{"type": "{}", "rank_set": {}, "group_name": {}, "group_id": {}, "pg_name": {}}})", text(0),
            json_list(members), json_quoted(text(2)), json_quoted(text(3)), json_quoted(text(4))));
        std::vector<Rank>& all = members_by_group[text(2)];
        all.insert(all.end(), merged.begin(), merged.end());
      });
  write_file(path,
             fmt::format(R"({{"collective": [{}], "p2p": [{}], "comm_group_parallel_info": [{}]}})",
                         join(lists["collective"], ", "), join(lists["p2p"], ", "), join(details, ", ")));
  GroupKeys keys;
  for (auto& [group, ranks] : members_by_group) keys[group] = python_tuple(RankSet(std::move(ranks)));
  return keys;
}

}  // namespace

void write_text_files(ResultFolder& folder, const Workers& workers) {
  const std::string& path = folder.stage(result_files::database);
  const SqlConnection database = folder.open_database();
  std::vector<Rank> ranks;
  database.query("SELECT rankId FROM RankDeviceMap",
                 [&](const SqlRow& row) { ranks.push_back(static_cast<Rank>(row.integer(0))); });
  const RankSet merged_ranks(std::move(ranks));

  write_step_csv(database, folder.stage(result_files::step_csv));
  const GroupKeys keys = write_group_json(database, merged_ranks, folder.stage(result_files::group_json));
  // Side by side, since each has stretches that keep only one thread busy.
  std::vector<std::function<void()>> writers;
  if (database.has_table("ClusterCommunicationTime")) {
    writers.emplace_back([&, target = folder.stage(result_files::communication_json)] {
      write_communication_json(path, merged_ranks, keys, workers, target);
    });
  }
  if (database.has_table("ClusterCommunicationMatrix")) {
    writers.emplace_back([&, target = folder.stage(result_files::matrix_json)] {
      write_matrix_json(path, keys, workers, target);
    });
  }
  workers.for_each(writers.size(), [&](size_t index) { writers[index](); });
}

}  // namespace rankfold
