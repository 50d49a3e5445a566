#pragma once

#include "output/result_folder.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// Stages the two CSV files of each rank, if the staged database has the tables of export_summary.
void write_rank_exports(ResultFolder& folder, const Workers& workers);

}  // namespace rankfold
