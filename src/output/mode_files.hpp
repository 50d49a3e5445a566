#pragma once

#include <vector>

#include "output/result_folder.hpp"

namespace rankfold {

/// The CSV files of the summary modes, by their paths within the result's folder.
std::vector<std::string> mode_file_names();

/// Stages those of `modes`, and again those that the folder holds already if `keeps_earlier`.
void write_mode_files(ResultFolder& folder, const std::vector<std::string>& modes, bool keeps_earlier);

}  // namespace rankfold
