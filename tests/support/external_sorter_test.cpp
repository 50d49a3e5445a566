#include "support/external_sorter.hpp"

#include <gtest/gtest.h>

#include <random>

namespace rankfold {
namespace {

struct Numbered {
  int64_t key;
  int64_t arrival;
};

TEST(ExternalSorter, IsAStableSortAcrossRuns) {
  std::mt19937 random(1);
  for (const int64_t count : {0, 1, 10, 11, 1000}) {
    ExternalSorter<Numbered, &Numbered::key, 10 * sizeof(Numbered)> sorter;
    std::vector<std::pair<int64_t, int64_t>> expected;
    for (int64_t arrival = 0; arrival < count; ++arrival) {
      expected.emplace_back(random() % 50, arrival);
      sorter.add({expected.back().first, arrival});
    }
    std::sort(expected.begin(), expected.end());
    // Two readers take turns, so that any state that they shared would show.
    std::vector<std::pair<int64_t, int64_t>> sorted;
    std::vector<std::pair<int64_t, int64_t>> again;
    auto second = sorter.read();
    for (auto first = sorter.read(); const Numbered* next = first.next();) {
      sorted.emplace_back(next->key, next->arrival);
      next = second.next();
      again.emplace_back(next->key, next->arrival);
    }
    EXPECT_EQ(sorted, expected);
    EXPECT_EQ(again, expected);
  }
}

}  // namespace
}  // namespace rankfold
