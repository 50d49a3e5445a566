#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/function_ref.hpp"

namespace rankfold {

/// Python's pickle of plain dicts, lists, tuples, strings, numbers, booleans and None, in protocols 2 to 5.
/// It is only data here: an opcode that would name or call anything is an InputError, as is any other fault.
class Pickle {
  enum class Type : uint8_t { none, boolean, integer, real, text, list, dict };

  struct Item {
    Type type = Type::none;
    uint32_t size = 0;   // Of a text.
    int64_t number = 0;  // Its value, a text's offset, or a container's index.
  };

 public:
  /// Walked as Json is, so that one reader serves both.
  class Value {
   public:
    Value(Pickle& pickle, Item item) : pickle_(pickle), item_(item) {}

    [[nodiscard]] bool is_object() const { return item_.type == Type::dict; }
    [[nodiscard]] bool is_array() const { return item_.type == Type::list; }
    void for_each_field(FunctionRef<void(std::string_view key, Value& value)> visit);
    void for_each_element(FunctionRef<void(Value& value)> visit);
    /// A string; "true", "false" or "null"; empty for anything else.
    [[nodiscard]] std::string_view text() const;
    [[nodiscard]] std::optional<int64_t> integer() const;
    void skip() {}

   private:
    void for_each_item(Type type, const auto& visit);

    Pickle& pickle_;
    Item item_;
  };

  /// `bytes` must outlast it. With `last_key`, reading ends before that key of the outermost dict.
  explicit Pickle(std::string_view bytes, std::string_view last_key = {});

  Value root() { return {*this, root_}; }

 private:
  class Parser;

  /// A container is filled in several goes, each of which is a run of `items_`.
  struct Run {
    uint32_t begin = 0;
    uint32_t end = 0;
    uint32_t next = 0;  // 0 after the last.
    uint32_t last = 0;  // This and the depth are kept in a container's first run.
    int depth = 1;
  };

  std::string_view bytes_;
  std::vector<Item> items_;
  std::vector<Run> runs_;
  Item root_;
  uint64_t visits_left_;
};

}  // namespace rankfold
