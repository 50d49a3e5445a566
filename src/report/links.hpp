#pragma once

#include "study/stored_result.hpp"

namespace rankfold {

constexpr size_t most_page_links = 60'000;

/// The slowest links and the busiest. A link's `slowness` is its time for a byte over the median of its like:
/// those of its transport that carry as much to within a factor of two.
std::string links_json(const StoredResult& result);

}  // namespace rankfold
