#include "model/names.hpp"

#include <gtest/gtest.h>

#include "model/issue.hpp"

namespace rankfold {
namespace {

TEST(Names, HashesAGroupIdAsTheProfilerDoes) {
  EXPECT_EQ(group_name_of("group_name_0"), "5862276093215481612");
}

TEST(Names, OrdersStepsByNumber) {
  EXPECT_TRUE(step_precedes("step9", "step10"));
  EXPECT_TRUE(step_precedes(std::nullopt, "0"));
  EXPECT_FALSE(step_precedes("10", "9"));
}

TEST(Symbols, KeepsNullApartFromEmptyAndMendsBytes) {
  Symbols symbols;
  EXPECT_EQ(symbols.intern(std::nullopt), no_symbol);
  EXPECT_EQ(symbols[symbols.intern("")], "");
  EXPECT_EQ(symbols[symbols.intern("a\xff")], "a\xEF\xBF\xBD");
  for (Symbol number = 0; number < 5000; ++number)
    ASSERT_EQ(symbols.intern(std::to_string(number)), number + 3);
  EXPECT_EQ(symbols.intern("17"), 20);
  EXPECT_THROW(symbols.intern(std::string(70'000, 'n')), InputError);
}

}  // namespace
}  // namespace rankfold
