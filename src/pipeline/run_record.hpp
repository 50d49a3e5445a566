#pragma once

#include "model/issue.hpp"
#include "model/job.hpp"
#include "model/table.hpp"
#include "pipeline/plan.hpp"

/// The two tables that describe the run itself.
namespace rankfold {

using RunInfo = std::map<std::string, OwnedText>;

std::string new_run_id();
std::string_view program_version();

void write_data_issues(const Issues& issues, TableStore& tables);
void write_run_info(const Plan& plan, const Job& job, const MergeResult& result, RunInfo info,
                    TableStore& tables);

}  // namespace rankfold
