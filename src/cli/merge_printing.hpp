#pragma once

#include <cstdio>

#include "cli/command.hpp"
#include "rankfold/merge.hpp"
#include "study/summary.hpp"

namespace rankfold::cli {

void print_warnings(const MergeResult& result, bool is_totals_only);
/// `summary` may have been made before the result was published.
void print_result(const MergeResult& result, std::optional<Summary> summary = {});
void print_timings(const MergeResult& result, std::FILE* stream);

/// In the shape of msprof-analyze's agent mode.
void print_agent_result(const MergeResult& result, ExitStatus status);
void print_agent_failure(const std::exception& error, ExitStatus status);

}  // namespace rankfold::cli
