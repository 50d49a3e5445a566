#pragma once

#include "analyses/analysis.hpp"
#include "pipeline/plan.hpp"

/// The two tables that describe the run itself.
namespace rankfold {

std::string new_run_id();
std::string_view program_version();

void write_data_issues(const Issues& issues, TableStore& tables);
void write_run_info(const Plan& plan, const Job& job, const MergeResult& result, const Facts& facts,
                    TableStore& tables);

}  // namespace rankfold
