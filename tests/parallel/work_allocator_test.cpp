#include "parallel/work_allocator.hpp"

#include <gtest/gtest.h>

#include <random>

namespace rankfold {
namespace {

std::vector<WorkAllocator::Item> items_of(std::string_view letters) {
  std::vector<WorkAllocator::Item> items;
  for (const char letter : letters) items.push_back({10, Bytes(1, letter)});
  return items;
}

std::string letters_of(const WorkAllocator::Assignment& assignment) {
  std::string letters;
  for (const WorkAllocator::Item& item : assignment.taken_over) letters += item.description;
  return letters;
}

TEST(WorkAllocator, GivesAProcessItsOwnAndThenTheEndOfTheLargestShare) {
  WorkAllocator allocator({items_of("a"), items_of("bcd"), items_of("efghijkl")});
  EXPECT_EQ(allocator.assign(0, 1).own_count, 1U);
  EXPECT_EQ(letters_of(allocator.assign(0, 1)), "lk");
  EXPECT_EQ(allocator.assign(2, 45).own_count, 5U);
  EXPECT_EQ(letters_of(allocator.assign(0, 30)), "dcb");
  const WorkAllocator::Assignment last = allocator.assign(1, 1);
  EXPECT_EQ(letters_of(last), "j");
  EXPECT_TRUE(last.is_last);
  EXPECT_EQ(allocator.assign(2, 1).own_count, 0U);
}

TEST(WorkAllocator, AssignsEveryItemOnceInAnyOrderOfAsking) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::vector<WorkAllocator::Item>> shares(1 + random() % 5);
    std::vector<int> times_assigned(random() % 60);
    for (size_t item = 0; item < times_assigned.size(); ++item)
      shares[random() % shares.size()].push_back({random() % 3 * 50, std::to_string(item)});
    WorkAllocator allocator(shares);
    std::vector<size_t> next_own(shares.size());
    for (bool is_last = false; !is_last;) {
      const size_t process = random() % shares.size();
      WorkAllocator::Assignment assignment = allocator.assign(static_cast<int>(process), random() % 200);
      for (; assignment.own_count > 0; --assignment.own_count)
        assignment.taken_over.push_back(shares[process].at(next_own[process]++));
      for (const WorkAllocator::Item& item : assignment.taken_over)
        ++times_assigned[std::stoul(item.description)];
      is_last = assignment.is_last;
    }
    EXPECT_EQ(times_assigned, std::vector<int>(times_assigned.size(), 1));
  }
}

}  // namespace
}  // namespace rankfold
