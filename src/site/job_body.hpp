#pragma once

#include "site/job_script.hpp"

namespace rankfold::site {

/// The commands of a job script, after its directives and its set-up.
std::vector<std::string> job_body(const JobOptions& options);

}  // namespace rankfold::site
