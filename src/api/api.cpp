#include "pipeline/pipeline.hpp"
#include "rankfold/result.hpp"
#include "study/summary.hpp"

namespace rankfold {

MergeResult merge(const MergeOptions& options) {
  RunListener deaf;
  return run_merge(Plan(options), *single_process(), deaf);
}

struct [[gnu::visibility("hidden")]] Result::Opened : StoredResult {
  using StoredResult::StoredResult;
};

Result::Result(const std::string& path) : opened_(std::make_shared<Opened>(path)) {}

std::optional<std::string> Result::info(const std::string& key) const { return opened_->info(key); }
std::string Result::summary_text() const { return rankfold::summary_text(summarise(*opened_)); }
std::string Result::summary_json() const { return rankfold::summary_json(summarise(*opened_)); }

std::vector<std::vector<Result::Cell>> Result::select(const std::string& sql) const {
  for (const views::View* view : views::all_views()) {
    // This makes the temporary table that stands in for the view.
    if (sql.find(std::string("v_").append(view->table.name)) != std::string::npos)
      static_cast<void>(opened_->query_of(*view));
  }
  std::vector<std::vector<Cell>> rows;
  opened_->query("SELECT * FROM (" + sql + "\n)", [&](const SqlRow& row) {
    std::vector<Cell>& cells = rows.emplace_back(row.size());
    for (int column = 0; column < row.size(); ++column) {
      const int type = row.type(column);
      if (type == SQLITE_INTEGER) cells[column] = row.integer(column);
      if (type == SQLITE_FLOAT) cells[column] = row.real(column);
      if (type == SQLITE_TEXT) cells[column] = std::string(row.text(column).value_or(""));
    }
  });
  return rows;
}

}  // namespace rankfold
