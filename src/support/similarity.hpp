#pragma once

#include <string_view>

namespace rankfold {

/// Ratcliff and Obershelp's: twice the matched bytes over both lengths, from 0 to 1. It may return 0 for
/// texts that are plainly less similar than `least`.
double similarity(std::string_view left, std::string_view right, double least = 0);

}  // namespace rankfold
