#include "input/json_stream.hpp"

#include <fmt/format.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "model/limits.hpp"
#include "support/text.hpp"
#include "support/workers.hpp"

namespace rankfold {
namespace {

/// With its index and its events, it stays in a core's cache.
constexpr size_t portion_bytes = size_t{1} << 17;
constexpr std::string_view blanks = " \t\r\n";

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

/// Elements, with the text of their array.
struct Portion {
  /// False if the text is malformed.
  bool read(BatchMaker make_batch) {
    try {
      batch = make_batch();
      document.parse(
          [&](Json& list) { list.for_each_element([&](Json& element) { batch->read(element); }); });
      return true;
    } catch (const InputError& error) {
      if (error.code() != IssueCode::unreadable_file) throw;
      return false;
    }
  }

  JsonDocument document;
  std::unique_ptr<ElementBatch> batch;
};

/// A portion may be done with in another thread than the one that took it, and new memory is cold.
class PortionPool {
 public:
  Portion& take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return all_.emplace_back();
    Portion& portion = *idle_.back();
    idle_.pop_back();
    return portion;
  }
  void give_back(Portion& portion) {
    portion.batch.reset();
    const std::lock_guard lock(mutex_);
    idle_.push_back(&portion);
  }

 private:
  std::mutex mutex_;
  std::deque<Portion> all_;
  std::vector<Portion*> idle_;
};

bool passes_on(std::string_view element, BatchMaker make_batch) {
  Portion portion;
  portion.document.text().assign("[").append(element) += ']';
  if (!portion.read(make_batch)) return false;
  portion.batch->pass_on();
  return true;
}

/// With "" wherever a key has no value. Empty if none lacks one.
std::string with_missing_values(std::string_view element) {
  std::string mended;
  size_t copied = 0;
  for (size_t key_end = element.find("\":"); key_end != std::string_view::npos;
       key_end = element.find("\":", key_end + 2)) {
    const size_t value = element.find_first_not_of(blanks, key_end + 2);
    if (value == std::string_view::npos || !is_one_of(element[value], ",}")) continue;
    mended.append(element.substr(copied, value - copied)) += "\"\"";
    copied = value;
  }
  return copied == 0 ? "" : mended.append(element.substr(copied));
}

}  // namespace

JsonStream::JsonStream(const File& file, std::string_view array_key)
    : input_(file), quoted_key_(json_quoted(array_key)) {
  fill_to(3);
  remove_byte_order_mark(buffer_);
}

bool JsonStream::fill_to(size_t index) {
  while (index >= buffer_.size()) {
    if (buffer_.size() - element_start_ > limits::json_piece_bytes)
      throw_over_limit("one event, or the header,", readable_size(limits::json_piece_bytes));
    const size_t kept = buffer_.size();
    buffer_.resize(kept + portion_bytes / 2);
    const size_t count = input_.read(std::span(buffer_).subspan(kept));
    buffer_.resize(kept + count);
    if (count == 0) return false;
  }
  return true;
}

size_t JsonStream::skip_blanks(size_t index) {
  for (char letter = at(index); letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';)
    letter = at(++index);
  return index;
}

/// Just after it. Nothing if what follows shows that a quote within it was not escaped.
std::optional<size_t> JsonStream::end_of_string(size_t quote) {
  size_t index = quote + 1;
  for (; at(index) != '"'; index += at(index) == '\\' ? 2 : 1) {
    if (at(index) == '\0' || at(index) == '\n') return std::nullopt;
  }
  return is_one_of(at(skip_blanks(index + 1)), ",:]}") ? std::optional(index + 1) : std::nullopt;
}

/// At the comma or the bracket that follows it.
std::optional<size_t> JsonStream::end_of_value(size_t start) {
  int depth = 0;
  for (size_t index = start; at(index) != '\0';) {
    const char letter = at(index);
    if (depth == 0 && is_one_of(letter, ",]}")) return letter == '}' ? std::nullopt : std::optional(index);
    if (letter == '{' || letter == '[') ++depth;
    if (letter == '}' || letter == ']') --depth;
    if (depth > limits::json_depth) throw_over_limit("the JSON's depth", std::to_string(limits::json_depth));
    const auto next = letter == '"' ? end_of_string(index) : index + 1;
    // An object follows a comma only in an array, so this element has lost its closing brace.
    if (!next || (depth == 1 && letter == ',' && at(start) == '{' && at(skip_blanks(index + 1)) == '{'))
      break;
    index = *next;
  }
  return std::nullopt;
}

/// After the first closing brace that another element, or the array's end, seems to follow.
size_t JsonStream::end_of_broken_element(size_t start) {
  for (size_t index = start; fill_to(index); ++index) {
    if (at(index) != '}') continue;
    const size_t first = skip_blanks(index + 1);
    const size_t second = skip_blanks(first + 1);
    if (at(first) == ',' && at(second) == '{' && at(skip_blanks(second + 1)) == '"') return first;
    if (at(first) == ']' && (is_one_of(at(second), ",}") || !fill_to(second))) return first;
  }
  throw InputError("the JSON is cut short");
}

/// The last comma in the buffer that stands between two objects, or 0. If it is not between two elements,
/// parsing shows that, so there is no need to follow the structure up to it.
size_t JsonStream::last_cut() const {
  for (size_t brace = buffer_.rfind('{'); brace != std::string::npos && brace > 1;
       brace = buffer_.rfind('{', brace - 1)) {
    const size_t comma = buffer_.find_last_not_of(blanks, brace - 1);
    if (comma == std::string::npos || comma == 0 || buffer_[comma] != ',') continue;
    const size_t before = buffer_.find_last_not_of(blanks, comma - 1);
    if (before != std::string::npos && buffer_[before] == '}') return comma;
  }
  return 0;
}

void JsonStream::find_array() {
  if (std::exchange(is_in_array_, true)) return;
  size_t index = skip_blanks(0);
  while (at(index) != '[') {
    const size_t key = skip_blanks(index + 1);
    const auto key_end = is_one_of(at(index), "{,") && at(key) == '"' ? end_of_string(key) : std::nullopt;
    const size_t value = key_end ? skip_blanks(skip_blanks(*key_end) + 1) : 0;
    const bool is_wanted =
        key_end && at(value) == '[' &&
        equal_ignoring_case(std::string_view(buffer_).substr(key, *key_end - key), quoted_key_);
    const auto next = is_wanted ? value : key_end ? end_of_value(value) : std::nullopt;
    if (!next)
      throw InputError(fmt::format("the JSON has no array {}, or is cut short before it", quoted_key_));
    index = *next;
    if (is_wanted) others_ = buffer_.substr(0, index) + "[]";
  }
  buffer_.erase(0, index + 1);
}

void JsonStream::read_head(JsonVisitor visit) {
  find_array();
  if (!others_.empty()) parse_json(others_ + '}', visit);
}

/// The buffer starts with an element. False if it has none that another surely follows.
bool JsonStream::take_portion(std::string& portion) {
  // Into the portion's own memory, which this thread has most likely just used.
  buffer_.swap(portion.assign("[").append(buffer_));
  fill_to(portion_bytes);
  const size_t cut = last_cut();
  if (cut == 0) return buffer_.erase(0, 1), false;
  portion.swap(buffer_);
  buffer_.assign(portion, cut + 1);
  portion.resize(cut + 1);
  portion.back() = ']';
  return true;
}

/// Goes on for as long as the portions are sound. Returns how much of the buffer is then to be read with
/// care.
size_t JsonStream::read_portions(BatchMaker make_batch) {
  std::string unread;
  std::atomic<size_t> unsound_bytes = 0;
  PortionPool pool;
  run_in_order([&]() -> OrderedJob {
    Portion* const portion = &pool.take();
    if (unsound_bytes > 0 || !take_portion(portion->document.text())) return {};
    return [&, portion] {
      return [&, portion, is_sound = portion->read(make_batch)] {
        const std::string& text = portion->document.text();
        if (is_sound && unread.empty()) {
          portion->batch->pass_on();
        } else {
          if (unread.empty()) unsound_bytes = text.size() - 2;
          unread.append(text, 1, text.size() - 2) += ',';
        }
        pool.give_back(*portion);
      };
    };
  });
  buffer_.insert(0, unread);
  return unread.empty() ? buffer_.size() : unsound_bytes.load();
}

/// Takes elements off the buffer until it is past `end`. False at the array's end.
bool JsonStream::read_one_by_one(size_t end, BatchMaker make_batch, BadValues& bad) {
  size_t next = 0;
  bool has_more = true;
  while (has_more && next <= end) {
    const size_t start = element_start_ = skip_blanks(next);
    const auto sound_end = end_of_value(start);
    const size_t stop = sound_end ? *sound_end : end_of_broken_element(start);
    has_more = at(stop) == ',';
    next = stop + 1;
    if (stop == start) continue;
    const std::string_view element = std::string_view(buffer_).substr(start, stop - start);
    if (sound_end && passes_on(element, make_batch)) continue;
    const std::string mended = with_missing_values(element);
    const bool is_mended = !mended.empty() && passes_on(mended, make_batch);
    bad.add("an event", element,
            is_mended ? "whose argument without a value is left out" : "which is malformed and left out");
  }
  buffer_.erase(0, next);
  element_start_ = 0;
  return has_more;
}

bool JsonStream::read_next(BatchMaker make_batch, BadValues& bad) {
  find_array();
  return has_more_ = has_more_ && read_one_by_one(0, make_batch, bad);
}

void JsonStream::read_rest(BatchMaker make_batch, JsonVisitor visit_others, BadValues& bad) {
  find_array();
  while (has_more_) has_more_ = read_one_by_one(read_portions(make_batch), make_batch, bad);
  fill_to(limits::json_piece_bytes * 2);
  if (!others_.empty()) return parse_json(others_ + buffer_, visit_others);
  if (!trimmed(buffer_).empty()) throw InputError("other text follows the JSON");
}

}  // namespace rankfold
