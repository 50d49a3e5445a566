#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "support/text.hpp"

namespace rankfold {

/// A few keys, in any letter case, each with the index at which its value is kept.
class JsonKeys {
 public:
  struct Entry {
    std::string_view key;
    uint8_t index;
    bool keeps_case = false;  // If another key differs only in that.
  };

  /// `entries` must outlive this.
  constexpr explicit JsonKeys(std::span<const Entry> entries) : entries_(entries) {
    for (size_t place = 0; place < entries.size(); ++place) {
      size_t slot = slot_of(entries[place].key);
      while (slots_.at(slot) != 0) ++slot;
      slots_.at(slot) = place + 1;
    }
  }

  [[gnu::always_inline]] [[nodiscard]] const Entry* find(std::string_view key) const {
    for (size_t slot = slot_of(key); slots_[slot] != 0; ++slot) {
      const Entry& entry = entries_[slots_[slot] - 1];
      if (short_text::equal(key, entry.key) || (!entry.keeps_case && equal_ignoring_case(key, entry.key)))
        return &entry;
    }
    return nullptr;
  }

 private:
  static constexpr size_t home_count = 1024;
  static constexpr size_t slot_of(std::string_view key) {
    return key.empty() ? 0 : (32 * key.size() + static_cast<uint8_t>(key.front()) % 32) % home_count;
  }

  std::span<const Entry> entries_;
  std::array<uint8_t, home_count + UINT8_MAX> slots_{};  // One more than an entry's place.
};

}  // namespace rankfold
