#pragma once

#include <memory>
#include <span>

#include "support/wire.hpp"

namespace rankfold {

/// Bytes kept by a Spool. Their memory or scratch space is freed with the last copy.
class Blob {
 public:
  [[nodiscard]] size_t size() const;
  void read_at(size_t offset, std::span<char> target) const;
  [[nodiscard]] Bytes read() const;

 private:
  friend class Spool;
  struct Stored;
  std::shared_ptr<const Stored> stored_;
};

/// Keeps bytes in memory up to a budget and the rest in node-local scratch. Thread-safe.
class Spool {
 public:
  explicit Spool(size_t memory_budget_bytes);
  [[nodiscard]] Blob store(Bytes bytes) const;

 private:
  friend class Blob;
  struct Space;
  std::shared_ptr<Space> space_;
};

}  // namespace rankfold
