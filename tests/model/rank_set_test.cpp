#include "model/rank_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "support/wire.hpp"

namespace rankfold {
namespace {

TEST(RankSet, ParsesAndPrintsRanges) {
  const RankSet set = RankSet::parse("512-519, 3,514");
  EXPECT_EQ(set.size(), 9);
  EXPECT_EQ(set.ranges(), "3,512-519");
  EXPECT_EQ(set.ranges(1), "3,...");
  EXPECT_EQ(RankSet({4, 0, 2}).tuple(), "(0,2,4)");
  for (const char* text : {"", "a", "5-3", "1-2-3", "-1", "0-99999999"}) {
    EXPECT_THROW(RankSet::parse(text), std::invalid_argument) << text;
  }
}

TEST(RankSet, HoldsARegularGroupInConstantSpace) {
  std::vector<Rank> every_eighth;
  for (Rank rank = 3; rank < 800'000; rank += 8) every_eighth.push_back(rank);
  EXPECT_EQ(RankSet(every_eighth), RankSet::progression(3, 8, 100'000));
  EXPECT_LT(pack(RankSet(every_eighth)).size(), 32);
}

TEST(RankSet, AgreesWithAnOrderedSet) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Rank> ranks(random() % 40);
    for (Rank& rank : ranks) rank = static_cast<Rank>(random() % 60);
    const std::set<Rank> expected(ranks.begin(), ranks.end());
    const auto set = unpack<RankSet>(pack(RankSet(ranks)));
    ASSERT_EQ(set.to_vector(), std::vector<Rank>(expected.begin(), expected.end()));
    int32_t position = 0;
    for (Rank rank = -1; rank <= 60; ++rank) {
      ASSERT_EQ(set.position_of(rank), expected.contains(rank) ? std::optional(position) : std::nullopt);
      if (!expected.contains(rank)) continue;
      ASSERT_EQ(set.at(position++), rank);
    }
  }
}

}  // namespace
}  // namespace rankfold
