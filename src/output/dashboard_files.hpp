#pragma once

#include "model/rank_set.hpp"
#include "output/result_folder.hpp"

namespace rankfold {

/// Adds the views to the finished database that `folder` has staged.
void add_views(ResultFolder& folder);

/// Stages cluster_analysis.h5, made from those views. `ranks` is the rank axis.
void write_hdf5(ResultFolder& folder, const RankSet& ranks, const std::string& run_id);

}  // namespace rankfold
