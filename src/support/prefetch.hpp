#pragma once

#include <algorithm>
#include <span>

namespace rankfold {

/// Asks for memory that is about to be used.
template <class Item>
void prefetch(std::span<Item> items) {
  constexpr size_t line_bytes = 64;
  const auto bytes = std::as_bytes(items);
  for (size_t offset = 0; offset < bytes.size(); offset += line_bytes) {
    __builtin_prefetch(&bytes[offset]);
    asm volatile("");  // Or GCC finds that the function has no effect, and drops its calls.
  }
}

/// That of the items within `reach` of a place.
void prefetch_around(const auto& items, size_t place, size_t reach) {
  const size_t first = std::min(items.size(), place - std::min(place, reach));
  prefetch(std::span(items).subspan(first, std::min(items.size() - first, 2 * reach)));
}

/// That of one item, if there is one.
void prefetch_at(const auto& items, size_t place) {
  if (place < items.size()) prefetch(std::span(&items[place], 1));
}

}  // namespace rankfold
