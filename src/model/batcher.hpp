#pragma once

#include <vector>

#include "model/batches.hpp"

namespace rankfold {

/// Gathers a reader's rows into batches that fit the CPU's cache.
template <class Row>
class Batcher {
 public:
  explicit Batcher(BatchSink& sink, Stream stream = Row::stream) : sink_(sink), stream_(stream) {}

  void add(const Row& row) {
    rows_.push_back(row);
    if (rows_.size() == rows_per_batch) flush();
  }

  /// Returns the number of rows delivered so far.
  uint64_t flush() {
    if (!rows_.empty()) sink_.consume(stream_, std::span<const Row>(rows_));
    delivered_ += rows_.size();
    rows_.clear();
    return delivered_;
  }

 private:
  static constexpr size_t rows_per_batch = 256;
  BatchSink& sink_;
  Stream stream_;
  std::vector<Row> rows_;
  uint64_t delivered_ = 0;
};

}  // namespace rankfold
