#include "input/json.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <cmath>

#include "model/limits.hpp"
#include "model/numbers.hpp"
#include "support/text.hpp"

namespace rankfold {

namespace ondemand = simdjson::ondemand;

static_assert(text_padding_bytes >= simdjson::SIMDJSON_PADDING);

// A copy would stall on the parser's narrower stores, which is half the cost of visiting a field.
struct Json::Cursor {
  ondemand::value& value;
  bool has_escapes;  // Anywhere in the document.
};

namespace {

[[noreturn, gnu::noinline]] void throw_malformed(simdjson::error_code error) {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  throw InputError(fmt::format("the JSON is malformed or cut short ({})", simdjson::error_message(error)));
}

template <class T>
T checked(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) throw_malformed(result.error());
  return std::move(result).value_unsafe();
}

/// Few strings have escapes, and the rest need no copy. `token` runs from the opening quote to past the
/// closing one.
[[gnu::always_inline]] inline std::optional<std::string_view> plain_string_in(std::string_view token,
                                                                              bool may_have_escapes) {
  while (token.back() != '"') token.remove_suffix(1);
  const std::string_view letters(token.data() + 1, token.size() - 2);
  return may_have_escapes && letters.find('\\') != std::string_view::npos ? std::nullopt
                                                                          : std::optional(letters);
}

}  // namespace

struct JsonDocument::Parts {
  ondemand::parser parser;
  std::string text;

  simdjson::simdjson_result<ondemand::document> start() {
    text.reserve(text.size() + text_padding_bytes);
    return parser.iterate(text.data(), text.size(), text.capacity());
  }
};

thread_local std::unique_ptr<JsonDocument::Parts> JsonDocument::spare;

JsonDocument::JsonDocument() : parts_(spare ? std::move(spare) : std::make_unique<Parts>()) {}

JsonDocument::~JsonDocument() {
  constexpr size_t kept_bytes = size_t{16} << 20;
  if (parts_->text.capacity() <= kept_bytes) spare = std::move(parts_);
}

std::string& JsonDocument::text() { return parts_->text; }

void JsonDocument::parse(JsonVisitor visit) {
  const std::string_view content = trimmed(text());
  if (!content.starts_with('{') && !content.starts_with('[')) {
    throw InputError(fmt::format("JSON starts with {{ or [, but this starts with '{}'",
                                 content.substr(0, std::min<size_t>(30, content.find('\n')))));
  }
  if (content.back() != (content.front() == '{' ? '}' : ']')) {
    throw InputError("the JSON is cut short, or other text follows it");
  }
  auto result = parts_->start();
  if (result.error() == simdjson::UTF8_ERROR) {
    text() = as_utf8(text());
    result = parts_->start();
  }
  ondemand::document document = checked(std::move(result));
  ondemand::value outermost = checked(document.get_value());
  Json::Cursor cursor{outermost, text().find('\\') != std::string::npos};
  Json root(cursor, 0);
  visit(root);
  if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    throw InputError("other text follows the JSON");
  }
}

Json::Json(Cursor& cursor, int depth)
    : cursor_(cursor), depth_(depth), token_(cursor.value.raw_json_token()) {}

void Json::enter() {
  consumed_ = true;
  if (depth_ >= limits::json_depth) throw_over_limit("the JSON's depth", std::to_string(limits::json_depth));
}

// simdjson would skip it unseen, and with it damage and excess depth.
[[gnu::noinline]] void Json::skip_if_unread() {
  if (consumed_) return;
  if (is_object()) {
    for_each_field([](std::string_view, Json&) {});
  } else if (is_array()) {
    for_each_element([](Json&) {});
  }
}

/// Visits each key, with its value and that one's token.
[[gnu::always_inline]] inline void Json::walk_fields(const auto& visit) {
  if (!is_object())
    throw InputError(fmt::format("the JSON has '{}' in place of an object", source().substr(0, 30)));
  enter();
  const bool has_escapes = cursor_.has_escapes;
  for (auto entry : checked(cursor_.value.get_object())) {
    if (entry.error() != simdjson::SUCCESS) throw_malformed(entry.error());
    ondemand::field&& field = std::move(entry).value_unsafe();
    const std::string_view token = field.value().raw_json_token();
    const auto plain_key = plain_string_in({field.key().raw() - 1, token.data()}, has_escapes);
    const std::string_view key = plain_key ? *plain_key : checked(field.unescaped_key());
    if (token.front() == ',' || token.front() == '}') throw_malformed(simdjson::TAPE_ERROR);
    visit(key, field.value(), token);
  }
}

void Json::for_each_field(FunctionRef<void(std::string_view, Json&)> visit) {
  walk_fields([&](std::string_view key, ondemand::value& raw, std::string_view /*token*/) {
    Cursor cursor{raw, cursor_.has_escapes};
    Json value(cursor, depth_ + 1);
    visit(key, value);
    if (value.is_object() || value.is_array()) value.skip_if_unread();
  });
}

void Json::pick_fields(const JsonKeys& keys, std::string_view* texts,
                       FunctionRef<void(uint8_t, Json&)> visit) {
  const bool has_escapes = cursor_.has_escapes;
  walk_fields([&](std::string_view key, ondemand::value& raw, std::string_view token) {
    const JsonKeys::Entry* entry = keys.find(key);
    if (entry == nullptr) return;
    if (token.front() == '"') {
      if (const auto plain = plain_string_in(token, has_escapes)) return void(texts[entry->index] = *plain);
    } else if (token.front() != '{' && token.front() != '[') {
      return void(texts[entry->index] = token.back() > ' ' ? token : trimmed(token));
    }
    ondemand::value copy = raw;  // Or the walk's own would have to live in memory.
    Cursor cursor{copy, has_escapes};
    Json value(cursor, depth_ + 1);
    value.is_object() ? visit(entry->index, value) : void(texts[entry->index] = value.text());
  });
}

void Json::for_each_element(FunctionRef<void(Json&)> visit) {
  if (!is_array())
    throw InputError(fmt::format("the JSON has '{}' in place of an array", source().substr(0, 30)));
  enter();
  for (auto entry : checked(cursor_.value.get_array())) {
    ondemand::value element = checked(entry);
    Cursor cursor{element, cursor_.has_escapes};
    Json value(cursor, depth_ + 1);
    visit(value);
    value.skip_if_unread();
  }
}

std::string_view Json::text() {
  if (first_letter() != '"') return source();
  const auto plain = plain_string_in(token_, cursor_.has_escapes);
  return plain ? *plain : checked(cursor_.value.get_string());
}

std::string_view Json::source() {
  const std::string_view token = token_;
  if (!is_object() && !is_array()) return token.back() > ' ' ? token : trimmed(token);
  skip_if_unread();
  const auto next = cursor_.value.current_location();
  if (next.error() != simdjson::SUCCESS) return token;  // The root, which nothing follows.
  return trimmed({token.data(), next.value_unsafe()});
}

std::string_view Json::flat_array_source() {
  enter();
  return trimmed(checked(checked(cursor_.value.get_array()).raw_json()));
}

bool Json::skip_if_same_as(std::string_view known) {
  // The comparison may run past the document's end, but not past the padding behind it.
  consumed_ = !known.empty() && known.size() <= text_padding_bytes &&
              std::string_view(cursor_.value.raw_json_token().data(), known.size()) == known;
  return consumed_;
}

std::optional<int64_t> Json::integer() {
  const std::string_view written = text();
  if (const auto exact = parse_integer(written)) return exact;
  const double value = parse_real(written).value_or(unknown);
  if (value != std::trunc(value) || std::abs(value) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(value);
}

double Json::number(std::string_view field, BadValues& bad) {
  double value = 0;
  consumed_ =
      cursor_.value.raw_json_token() == "0" || cursor_.value.get_double().get(value) == simdjson::SUCCESS;
  if (consumed_) return value;
  const std::string_view written = text();
  if (const auto parsed = parse_real(written)) return *parsed;
  if (written != "null") bad.add(field, written);
  return unknown;
}

void parse_json(const File& file, JsonVisitor visit) {
  JsonDocument document;
  read_text(file, limits::json_bytes, document.text());
  document.parse(visit);
}

void parse_json(std::string_view text, JsonVisitor visit) {
  JsonDocument document;
  document.text() = text;
  document.parse(visit);
}

}  // namespace rankfold
