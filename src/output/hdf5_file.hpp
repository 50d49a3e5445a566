#pragma once

#include "model/rank_set.hpp"
#include "output/result_folder.hpp"

namespace rankfold {

/// Stages cluster_analysis.h5, made from the staged database's views. `ranks` is the rank axis.
void write_hdf5(ResultFolder& folder, const RankSet& ranks, const std::string& run_id);

}  // namespace rankfold
