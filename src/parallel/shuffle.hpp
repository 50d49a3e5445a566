#pragma once

#include <map>
#include <mutex>
#include <string>

#include "parallel/communicator.hpp"
#include "parallel/key_placement.hpp"
#include "support/collector.hpp"
#include "support/spool.hpp"
#include "support/workers.hpp"

namespace rankfold {

/// Brings together, in one process, the records that many ranks hold about one key. Records wait
/// in memory up to a budget and then in node-local scratch, so only one key need fit in memory.
class Shuffle {
 public:
  explicit Shuffle(size_t memory_budget_bytes = size_t{32} << 20) : spool_(memory_budget_bytes) {}

  struct Record {
    int64_t order = 0;
    Blob bytes;
  };

  struct Bucket {
    std::string key;
    int32_t position = 0;         // Of the key among all keys of all processes, sorted.
    std::vector<Record> records;  // By rising order.
    int32_t cluster = 0;          // Equal for keys that ties have kept together.
  };

  /// Thread-safe. A key's records differ in `order`, which fixes the order of sums over them.
  void add(const std::string& key, int64_t order, Bytes record);

  /// Thread-safe. Asks that these keys go to one process. The strongest ties are granted first, as long as no
  /// cluster of keys outgrows what a process can hold.
  void tie(std::vector<std::string> keys, uint64_t strength) { ties_.add({strength, std::move(keys)}); }
  /// Collective. Keys are dealt by size; returns those of this process, sorted.
  std::vector<Bucket> shuffle_by_key(Communicator& processes);

 private:
  Spool spool_;
  std::mutex mutex_;
  std::map<std::string, std::vector<Record>> records_;
  Collector<KeyTie> ties_;
};

}  // namespace rankfold
