#include "model/symbols.hpp"

#include <utility>

#include "model/issue.hpp"
#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold {

Symbols::Symbols() : texts_(1), followers_(1), slots_(1024) {}

void Symbols::grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 8))) {
    if (slot.symbol == no_symbol) continue;
    size_t probe = slot.hash;
    while (slots_[probe & (slots_.size() - 1)].symbol != no_symbol) ++probe;
    slots_[probe & (slots_.size() - 1)] = slot;
  }
}

Symbol Symbols::find_or_add(std::string_view text) {
  const auto hash = short_text::hash(text);
  const size_t mask = slots_.size() - 1;
  size_t probe = hash & mask;
  for (; slots_[probe].symbol != no_symbol; probe = (probe + 1) & mask) {
    const Slot& slot = slots_[probe];
    if (slot.hash == hash && short_text::equal(texts_[slot.symbol], text)) return slot.symbol;
  }

  if (text.size() > limits::name_bytes || !is_utf8(text)) return intern(checked_name(text));
  auto* letters = static_cast<char*>(letters_.allocate(text.size() + 1, 1));
  const auto symbol = static_cast<Symbol>(texts_.size());
  short_text::copy(letters, text);
  texts_.emplace_back(letters, text.size());
  followers_.push_back(no_symbol);
  slots_[probe] = {hash, symbol};
  if (texts_.size() * 2 > slots_.size()) grow();
  return symbol;
}

std::string checked_name(std::string_view name) {
  if (name.size() > limits::name_bytes)
    throw_over_limit("a name of " + counted(name.size(), "byte"), std::to_string(limits::name_bytes));
  return as_utf8(name);
}

}  // namespace rankfold
