#pragma once

#include "output/result_folder.hpp"

namespace rankfold {

/// Adds the views to the finished database that `folder` has staged.
void add_views(ResultFolder& folder);

}  // namespace rankfold
