#pragma once

#include <unordered_map>

#include "model/symbols.hpp"

namespace rankfold {

/// The names that a record uses, so that it can leave its capture's Symbols behind.
class NamePacker {
 public:
  explicit NamePacker(const Symbols& symbols) : symbols_(symbols) {}

  /// Replaces `symbol` by its index in names().
  void pack(Symbol& symbol) {
    const auto [entry, is_new] = indexes_.try_emplace(symbol, static_cast<Symbol>(names_.size()));
    if (is_new) names_.push_back(owned(symbols_[symbol]));
    symbol = entry->second;
  }
  [[nodiscard]] const std::vector<OwnedText>& names() const { return names_; }

 private:
  const Symbols& symbols_;
  std::unordered_map<Symbol, Symbol> indexes_;
  std::vector<OwnedText> names_;
};

/// For each packed name, its symbol in `symbols`.
inline std::vector<Symbol> intern_all(const std::vector<OwnedText>& names, Symbols& symbols) {
  std::vector<Symbol> interned;
  interned.reserve(names.size());
  for (const OwnedText& name : names) interned.push_back(symbols.intern(name));
  return interned;
}

}  // namespace rankfold
