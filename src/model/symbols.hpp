#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/short_text.hpp"

namespace rankfold {

using Text = std::optional<std::string_view>;
using OwnedText = std::optional<std::string>;

inline OwnedText owned(Text text) { return text ? OwnedText(*text) : std::nullopt; }

/// A name within one Symbols table. Symbols count up from 1 in order of first use.
using Symbol = uint32_t;
constexpr Symbol no_symbol = 0;  // NULL

/// Interns the names of one capture, so that batches hold integers and each name is checked once.
class Symbols {
 public:
  Symbols();

  /// Mends invalid UTF-8. Throws InputError for a name over the limit.
  Symbol intern(Text text) { return text ? find_or_add(*text) : no_symbol; }
  /// The same, but quicker along a column, where a name most often repeats the `previous` one, or
  /// follows it as it did the last time.
  [[gnu::always_inline]] Symbol intern_after(Symbol previous, std::string_view text) {
    if (previous != no_symbol && short_text::equal(text, texts_[previous])) return previous;
    const Symbol follower = followers_[previous];
    if (follower != no_symbol && short_text::equal(text, texts_[follower])) return follower;
    const Symbol symbol = find_or_add(text);
    return followers_[previous] = symbol;
  }

  Text operator[](Symbol symbol) const { return symbol == no_symbol ? Text() : texts_[symbol]; }
  /// By symbol. The letters stay where they are, so another thread may read a copy while this one interns.
  [[nodiscard]] const std::vector<std::string_view>& texts() const { return texts_; }
  /// One more than the largest symbol.
  [[nodiscard]] size_t size() const { return texts_.size(); }

 private:
  struct Slot {
    uint32_t hash = 0;
    Symbol symbol = no_symbol;
  };
  Symbol find_or_add(std::string_view text);
  void grow();

  std::pmr::monotonic_buffer_resource letters_;
  std::vector<std::string_view> texts_;
  std::vector<Symbol> followers_;
  std::vector<Slot> slots_;
};

/// The name as valid UTF-8. Throws InputError for one over the limit.
std::string checked_name(std::string_view name);

}  // namespace rankfold
