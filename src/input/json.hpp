#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "input/file.hpp"
#include "input/json_keys.hpp"
#include "model/issue.hpp"
#include "support/function_ref.hpp"
#include "support/text.hpp"

namespace rankfold {

/// A value met while walking a JSON document forwards. It can be consumed once, inside the callback
/// that receives it. Malformed JSON and a value of the wrong shape throw InputError.
class Json {
 public:
  struct Cursor;
  Json(Cursor& cursor, int depth);

  [[nodiscard]] bool is_object() const { return first_letter() == '{'; }
  [[nodiscard]] bool is_array() const { return first_letter() == '['; }

  void for_each_field(FunctionRef<void(std::string_view key, Json& value)> visit);
  /// For the millions of objects of a trace, with no call for each field: puts the text() of each field that
  /// has one of the `keys` into `texts`, and skips the others. Of those, objects are visited instead.
  void pick_fields(const JsonKeys& keys, std::string_view* texts,
                   FunctionRef<void(uint8_t index, Json& object)> visit);
  void for_each_element(FunctionRef<void(Json& value)> visit);

  /// A string's contents, or any other value as it is written. Lasts as long as the document.
  std::string_view text();
  /// A whole number, also if a tool that rewrote the file has made it 7.0 or 1.7e18.
  std::optional<int64_t> integer();
  /// As written, with the quotes of a string and the whole of an object or array.
  std::string_view source();
  /// A number, also if it is quoted. null is unknown; anything else is unknown and counted as bad.
  double number(std::string_view field, BadValues& bad);
  /// The source of an array that holds no arrays or objects, without the cost of visiting it.
  std::string_view flat_array_source();
  /// Passes over an object that is written just as `known`, an earlier object's source().
  bool skip_if_same_as(std::string_view known);

  /// Passes over it quickly, and so without seeing every fault within it.
  void skip() { consumed_ = true; }

 private:
  [[nodiscard]] char first_letter() const { return token_.front(); }
  void enter();
  void walk_fields(const auto& visit);
  void skip_if_unread();

  Cursor& cursor_;
  int depth_;
  std::string_view token_;  // All of a scalar, with any blanks after it.
  bool consumed_ = false;
};

using JsonVisitor = FunctionRef<void(Json& root)>;

/// A text and its parser. Fresh memory costs more than parsing does, so each thread keeps the last one's.
class JsonDocument {
 public:
  JsonDocument();
  JsonDocument(const JsonDocument&) = delete;
  ~JsonDocument();

  std::string& text();
  /// The root must be an object or an array. Invalid UTF-8 is mended. What it visits lasts until text()
  /// changes.
  void parse(JsonVisitor visit);

 private:
  struct Parts;
  static thread_local std::unique_ptr<Parts> spare;
  std::unique_ptr<Parts> parts_;
};

void parse_json(const File& file, JsonVisitor visit);
void parse_json(std::string_view text, JsonVisitor visit);

}  // namespace rankfold
