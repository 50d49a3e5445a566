#include "input/json_stream.hpp"

#include <fmt/core.h>

#include <array>

#include "model/limits.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr size_t portion_bytes = size_t{1} << 19;

constexpr std::array<bool, 256> set_of(std::string_view letters) {
  std::array<bool, 256> members{};
  for (const char letter : letters) members.at(static_cast<uint8_t>(letter)) = true;
  members[0] = true;  // Which ends the buffer, so that a scan needs no other bound.
  return members;
}
constexpr auto string_stops = set_of("\"\\");
constexpr auto structure_stops = set_of("\"{}[]");

}  // namespace

JsonStream::JsonStream(const File& file, std::string_view array_key)
    : file_(file), quoted_key_(json_quoted(array_key)) {
  if (Gunzip::recognises(file_)) gunzip_.emplace(file_);
  fill();
  remove_byte_order_mark(buffer_);
}

bool JsonStream::fill() {
  if (buffer_.size() > limits::json_piece_bytes)
    throw_over_limit("one event, or the header,", readable_size(limits::json_piece_bytes));
  if (read_bytes_ > limits::archive_allowance_bytes + file_.size() * limits::archive_expansion_ratio) {
    throw_over_limit("its expansion", std::to_string(limits::archive_expansion_ratio) + " times");
  }
  const size_t kept = buffer_.size();
  buffer_.resize(kept + portion_bytes / 4);
  const std::span<char> room = std::span(buffer_).subspan(kept);
  const size_t count = gunzip_ ? gunzip_->read(room) : file_.read_at(read_bytes_, room);
  read_bytes_ += count;
  buffer_.resize(kept + count);
  return count > 0;
}

bool JsonStream::follows_key(size_t bracket) const {
  const auto before_colon = between(trimmed({buffer_.data(), bracket}), "", ":");
  const std::string_view before = trimmed(before_colon.value_or(""));
  return equal_ignoring_case(before.substr(before.size() - std::min(before.size(), quoted_key_.size())),
                             quoted_key_);
}

JsonStream::Stop JsonStream::scan() {
  while (scanned_ < buffer_.size() || fill()) {
    if (scanned_ >= buffer_.size()) continue;
    const char* at = buffer_.data() + scanned_;
    const auto& stops = is_in_string_ ? string_stops : structure_stops;
    while (!stops[static_cast<uint8_t>(*at)]) ++at;
    scanned_ = static_cast<size_t>(at - buffer_.data());
    if (scanned_ == buffer_.size()) continue;
    ++scanned_;
    if (*at == '"') {
      is_in_string_ = !is_in_string_;
    } else if (*at == '\\') {
      ++scanned_;
    } else if (*at == '{' || *at == '[') {
      if (++depth_ > limits::json_depth)
        throw_over_limit("the JSON's depth", std::to_string(limits::json_depth));
      if (depth_ == 2 && *at == '[' && others_.empty() && follows_key(scanned_ - 1)) return Stop::array_opens;
    } else if (*at == '\0' || --depth_ < 0) {
      throw InputError("the JSON is malformed");
    } else if (is_in_array_ && depth_ == 1) {
      return Stop::array_closes;
    } else if (is_in_array_ && depth_ == 2 && scanned_ >= portion_bytes) {
      return Stop::between_elements;
    }
  }
  return Stop::end_of_file;
}

std::string JsonStream::take_scanned() {
  std::string taken = buffer_.substr(0, scanned_);
  buffer_.erase(0, std::exchange(scanned_, 0));
  return taken;
}

void JsonStream::find_array() {
  if (!others_.empty()) return;
  if (scan() != Stop::array_opens)
    throw InputError(fmt::format("the JSON has no array {}, or is cut short before it", quoted_key_));
  others_ = take_scanned() + ']';
  is_in_array_ = true;
}

void JsonStream::read_head(JsonVisitor visit) {
  find_array();
  parse_json(others_ + '}', visit);
}

void JsonStream::read_rest(JsonVisitor visit_element, JsonVisitor visit_others) {
  find_array();
  while (is_in_array_) {
    const Stop stop = scan();
    if (stop == Stop::end_of_file) throw InputError("the JSON is cut short");
    is_in_array_ = stop != Stop::array_closes;
    std::string portion = take_scanned();
    if (is_in_array_) portion += ']';
    // The comma after the last portion makes way for a bracket.
    const size_t first = portion.find_first_not_of(" \t\r\n");
    portion[first] == ',' ? void(portion[first] = '[') : void(portion.insert(0, "["));
    parse_json(portion, [&](Json& elements) { elements.for_each_element(visit_element); });
  }
  scan();
  parse_json(others_ + buffer_, visit_others);
}

}  // namespace rankfold
