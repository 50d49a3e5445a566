#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  Symbol intern(Text text);
  /// The same, but quicker when `likely` is the answer, as it is along most columns.
  Symbol intern(Text text, Symbol likely) { return text == (*this)[likely] ? likely : intern(text); }

  Text operator[](Symbol symbol) const { return symbol == no_symbol ? Text() : texts_[symbol]; }
  /// One more than the largest symbol.
  [[nodiscard]] size_t size() const { return texts_.size(); }

 private:
  struct Slot {
    uint32_t hash = 0;
    Symbol symbol = no_symbol;
  };
  Slot& slot_for(std::string_view text, uint32_t hash);
  void grow();

  std::pmr::monotonic_buffer_resource letters_;
  std::vector<std::string_view> texts_;
  std::vector<Slot> slots_;
};

}  // namespace rankfold
