#include "support/cached_map.hpp"

#include <gtest/gtest.h>

namespace rankfold {
namespace {

TEST(CachedMap, KeepsKeysWithOneHintApart) {
  CachedMap<int, int> sums;
  for (const int key : {7, 3, 7, 7, 3}) sums.at(key, 0) += key;
  EXPECT_EQ(sums.entries(), (std::map<int, int>{{3, 6}, {7, 21}}));
  sums.clear();
  ++sums.at(3, 0);
  EXPECT_EQ(sums.entries(), (std::map<int, int>{{3, 1}}));
}

}  // namespace
}  // namespace rankfold
