#pragma once

#include "study/stored_result.hpp"

namespace rankfold {

/// Throws if the program was built without the chart library.
void require_report_support();

/// The whole page: its code, its chart library and its data.
std::string report_page(const StoredResult& result, const StoredResult* baseline);

}  // namespace rankfold
