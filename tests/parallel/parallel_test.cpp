#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "parallel/shuffle.hpp"

namespace rankfold {
namespace {

Communicator* world = nullptr;

TEST(Collectives, CarryEachProcessItsOwn) {
  const int own = world->index();
  EXPECT_EQ(broadcast(*world, std::to_string(own)), "0");
  std::vector<int> indexes(world->count());
  std::iota(indexes.begin(), indexes.end(), 0);
  EXPECT_EQ(gather(*world, own), world->is_root() ? indexes : std::vector<int>());
  EXPECT_EQ(scatter(*world, indexes), own);

  std::vector<Bytes> outgoing(indexes.size());
  for (const int target : indexes)
    outgoing[target] = Bytes(static_cast<size_t>(target) * 100'000, static_cast<char>('a' + own));
  const std::vector<Bytes> incoming = world->exchange(outgoing);
  for (const int source : indexes) {
    EXPECT_EQ(incoming[source], Bytes(static_cast<size_t>(own) * 100'000, static_cast<char>('a' + source)));
  }
}

TEST(Collectives, KeepSparseRoundsApart) {
  const int count = world->count();
  const int own = world->index();
  for (int round = 0; round < 60; ++round) {
    // One process speaks, to one other, so the rest run ahead.
    const int speaker = round % count;
    const int hearer = (speaker + round / count) % count;
    std::vector<Bytes> outgoing(static_cast<size_t>(count));
    std::vector<Bytes> expected = outgoing;
    if (own == speaker) outgoing[hearer] = Bytes(static_cast<size_t>(round) + 1, 'x');
    if (own == hearer) expected[speaker] = Bytes(static_cast<size_t>(round) + 1, 'x');
    EXPECT_EQ(world->exchange(outgoing), expected);
  }
}

TEST(Collectives, ReduceAtTheRoot) {
  const int count = world->count();
  const int sum = reduce(*world, world->index() + 1, [](int& own, int other) { own += other; });
  if (world->is_root()) {
    EXPECT_EQ(sum, count * (count + 1) / 2);
  }
}

TEST(KeyPlacement, KeepsTiedKeysTogetherWhileTheyFit) {
  constexpr uint64_t third_bytes = most_cluster_bytes / 3;
  const KeyOffer offer{{{"a", third_bytes}, {"b", third_bytes}, {"c", third_bytes}, {"d", third_bytes}},
                       {{9, {"a", "d"}}, {1, {"a", "b"}}, {5, {"c", "d"}}}};
  const std::vector<KeyPlace> places = place_keys({offer, {}}).front().places;
  for (const int tied : {2, 3}) {
    EXPECT_EQ(places[tied].owner, places[0].owner);
    EXPECT_EQ(places[tied].cluster, places[0].cluster);
  }
  EXPECT_NE(places[1].owner, places[0].owner);
}

TEST(Collectives, TellWhetherAnyProcessSaysSo) {
  EXPECT_FALSE(world->is_true_anywhere(false));
  EXPECT_TRUE(world->is_true_anywhere(world->index() == world->count() - 1));
}

TEST(Collectives, ShareAFailureAtTheRoot) {
  EXPECT_THROW(on_root(*world, [] { throw std::runtime_error("no"); }), SharedFailure);
}

TEST(Funnel, DeliversMoreThanItsBuffersHoldInOrder) {
  std::mutex mutex;
  std::map<char, std::string> received;
  world->funnel(
      [&](Post post) {
        for (char letter = 'a'; letter <= 'z'; ++letter)
          post(static_cast<char>(world->index()) + Bytes(1'500'000, letter));
      },
      [&](Bytes& message) {
        const std::lock_guard lock(mutex);
        received[message.front()] += message.back();
      });
  EXPECT_EQ(received.size(), world->is_root() ? world->count() : 0);
  for (const auto& [sender, letters] : received) EXPECT_EQ(letters, "abcdefghijklmnopqrstuvwxyz");
}

TEST(Funnel, AnswersEachQuestionToItsAsker) {
  std::vector<Bytes> answers;
  world->funnel(
      [&](Post post, Ask ask) {
        for (const char letter : {'a', 'b'}) {
          post(Bytes(100'000, letter));
          answers.push_back(ask(letter + std::to_string(world->index())).get());
        }
      },
      [](Bytes& /*message*/) {}, [](const Bytes& question) { return question + Bytes(100'000, '!'); });
  const Bytes ending = std::to_string(world->index()) + Bytes(100'000, '!');
  EXPECT_EQ(answers, (std::vector<Bytes>{"a" + ending, "b" + ending}));
}

TEST(Shuffle, BringsEachKeyTogetherInOrderThroughScratch) {
  constexpr int record_count = 60;
  constexpr size_t record_bytes = 1'000'000;  // Past the budget, and more than one round carries.
  Shuffle shuffle(/*memory_budget_bytes=*/3 * record_bytes);
  for (int order = record_count - 1 - world->index(); order >= 0; order -= world->count()) {
    shuffle.add("key" + std::to_string(order % 7), order, Bytes(record_bytes, static_cast<char>(order)));
  }
  std::vector<int32_t> positions;
  for (const Shuffle::Bucket& bucket : shuffle.shuffle_by_key(*world)) {
    positions.push_back(bucket.position);
    EXPECT_EQ(bucket.key, "key" + std::to_string(bucket.position));
    int order = bucket.position;
    for (const Shuffle::Record& record : bucket.records) {
      EXPECT_TRUE(record.bytes.read() == Bytes(record_bytes, static_cast<char>(order))) << order;
      order += 7;
    }
    EXPECT_GE(order, record_count);
  }
  EXPECT_EQ(concatenate(*world, positions).size() == 7, world->is_root());
}

}  // namespace
}  // namespace rankfold

int main(int count, char** words) {
  const auto processes = rankfold::join_launched_processes();
  rankfold::world = processes.get();
  testing::InitGoogleTest(&count, words);
  return RUN_ALL_TESTS();
}
