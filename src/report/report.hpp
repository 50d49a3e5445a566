#pragma once

#include "study/stored_result.hpp"

namespace rankfold {

/// Whether the program was built with the chart library.
bool has_report_support();
/// Throws if it was not.
void require_report_support();

/// The whole page: its code, its chart library and its data.
std::string report_page(const StoredResult& result, const StoredResult* baseline);
std::string study_page(std::string_view study_json);

}  // namespace rankfold
