#pragma once

#include "synth/recording.hpp"

/// One rank's recording in the files of the Ascend profilers.
namespace rankfold::synth {

void write_profiler_database(const Recording& recording, const std::string& path);
void write_analyzer_database(const Recording& recording, const std::string& path);

/// communication.json and communication_matrix.json
void write_communication_text(const Recording& recording, const std::string& folder);
void write_step_csv(const Recording& recording, const std::string& path);
void write_timeline_json(const Recording& recording, const std::string& path);

}  // namespace rankfold::synth
