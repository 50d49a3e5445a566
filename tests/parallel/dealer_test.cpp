#include "parallel/dealer.hpp"

#include <gtest/gtest.h>

#include <random>

namespace rankfold {
namespace {

std::vector<Dealer::Lot> lots_of(std::string_view letters) {
  std::vector<Dealer::Lot> lots;
  for (const char letter : letters) lots.push_back({10, Bytes(1, letter)});
  return lots;
}

std::string letters_of(const Dealer::Hand& hand) {
  std::string letters;
  for (const Dealer::Lot& lot : hand.taken_over) letters += lot.description;
  return letters;
}

TEST(Dealer, GivesAProcessItsOwnAndThenTheEndOfTheLargestShare) {
  Dealer dealer({lots_of("a"), lots_of("bcd"), lots_of("efghijkl")});
  EXPECT_EQ(dealer.deal(0, 1).own_count, 1U);
  EXPECT_EQ(letters_of(dealer.deal(0, 1)), "lk");
  EXPECT_EQ(dealer.deal(2, 45).own_count, 5U);
  EXPECT_EQ(letters_of(dealer.deal(0, 30)), "dcb");
  const Dealer::Hand last = dealer.deal(1, 1);
  EXPECT_EQ(letters_of(last), "j");
  EXPECT_TRUE(last.is_last);
  EXPECT_EQ(dealer.deal(2, 1).own_count, 0U);
}

TEST(Dealer, DealsEveryLotOnceInAnyOrderOfAsking) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::vector<Dealer::Lot>> shares(1 + random() % 5);
    std::vector<int> times_dealt(random() % 60);
    for (size_t lot = 0; lot < times_dealt.size(); ++lot)
      shares[random() % shares.size()].push_back({random() % 3 * 50, std::to_string(lot)});
    Dealer dealer(shares);
    std::vector<size_t> next_own(shares.size());
    for (bool is_last = false; !is_last;) {
      const size_t process = random() % shares.size();
      Dealer::Hand hand = dealer.deal(static_cast<int>(process), random() % 200);
      for (; hand.own_count > 0; --hand.own_count)
        hand.taken_over.push_back(shares[process].at(next_own[process]++));
      for (const Dealer::Lot& lot : hand.taken_over) ++times_dealt[std::stoul(lot.description)];
      is_last = hand.is_last;
    }
    EXPECT_EQ(times_dealt, std::vector<int>(times_dealt.size(), 1));
  }
}

}  // namespace
}  // namespace rankfold
