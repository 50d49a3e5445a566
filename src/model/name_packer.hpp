#pragma once

#include <tuple>
#include <utility>

#include "model/symbols.hpp"

namespace rankfold {

struct PackedNames {
  std::string letters;
  std::vector<uint64_t> ends;

  static auto fields(auto& self) { return std::tie(self.letters, self.ends); }
};

/// Gathers the names that a record uses, so that it can leave its capture's Symbols behind.
class NamePacker {
 public:
  explicit NamePacker(const Symbols& symbols) : symbols_(symbols), numbers_(symbols.size()) {}

  /// Replaces `symbol` by its number among the record's names.
  void pack(Symbol& symbol) {
    if (symbol == no_symbol) return;
    if (numbers_[symbol] == no_symbol) {
      used_.push_back(symbol);
      numbers_[symbol] = static_cast<Symbol>(used_.size());
    }
    symbol = numbers_[symbol];
  }

  /// The names packed so far. The next record starts afresh.
  PackedNames take() {
    PackedNames names;
    for (const Symbol symbol : std::exchange(used_, {})) {
      names.letters += symbols_[symbol].value_or("");
      names.ends.push_back(names.letters.size());
      numbers_[symbol] = no_symbol;
    }
    return names;
  }

 private:
  const Symbols& symbols_;
  std::vector<Symbol> numbers_;
  std::vector<Symbol> used_;
};

/// For each packed name, its symbol in `symbols`.
inline std::vector<Symbol> intern_all(const PackedNames& names, Symbols& symbols) {
  std::vector<Symbol> interned{no_symbol};
  size_t start = 0;
  for (const size_t end : names.ends) {
    interned.push_back(
        symbols.intern_after(interned.back(), std::string_view(names.letters).substr(start, end - start)));
    start = end;
  }
  return interned;
}

}  // namespace rankfold
