#include "support/sorting.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace rankfold {
namespace {

TEST(Sorting, AgreesWithTheStandardStableSort) {
  using Item = std::pair<int, std::string>;
  const auto precedes = [](const Item& a, const Item& b) { return a.first < b.first; };
  std::mt19937 random(7);
  for (int count = 0; count < 200; ++count) {
    std::vector<Item> expected(count);
    for (int index = 0; index < count; ++index)
      expected[index] = {static_cast<int>(random() % 20) - 10, std::to_string(index)};
    std::vector<Item> by_order = expected;
    std::vector<Item> by_number = expected;
    std::vector<Item> merged = expected;
    merge_runs(merged, precedes);
    std::stable_sort(expected.begin(), expected.end(), precedes);
    sort_items(by_order, precedes);
    sort_by(by_number, &Item::first);
    ASSERT_EQ(merged, expected);
    ASSERT_EQ(by_order, expected);
    ASSERT_EQ(by_number, expected);
  }
}

TEST(Sorting, KeepsEveryBitOfANumber) {
  std::vector<int64_t> times_ns{1'700'000'000'000'000'001, 1'700'000'000'000'000'000, -1};
  sort_items(times_ns);
  EXPECT_EQ(times_ns, (std::vector<int64_t>{-1, 1'700'000'000'000'000'000, 1'700'000'000'000'000'001}));
  std::vector<uint64_t> hashes{UINT64_MAX, 1};
  sort_items(hashes);
  EXPECT_EQ(hashes, (std::vector<uint64_t>{1, UINT64_MAX}));
}

}  // namespace
}  // namespace rankfold
