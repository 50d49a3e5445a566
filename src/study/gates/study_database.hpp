#pragma once

#include "study/gates/scaling.hpp"
#include "study/history.hpp"

namespace rankfold {

constexpr std::string_view study_database_name = "study.db";

/// Reads the results in parallel. Each is added to `history`, if there is one.
std::vector<RunSample> read_samples(const std::vector<std::string>& paths, StepMeasure measure,
                                    NewHistory* history = nullptr);

void add_study(const SqlConnection& database, const Study& study);
/// `path` is a study's database or its folder.
Study read_study(const std::string& path);

/// The one way in which all these results and a baseline can be measured. A note says if that is the old way.
StepMeasure shared_step_measure(const std::vector<std::string>& paths, StepMeasure baseline, Gate& gate);

}  // namespace rankfold
