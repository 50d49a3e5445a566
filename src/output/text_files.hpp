#pragma once

#include "output/result_folder.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// Stages msprof-analyze's four text files, made from the finished database that `folder` has staged.
void write_text_files(ResultFolder& folder, const Workers& workers);

}  // namespace rankfold
