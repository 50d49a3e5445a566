#pragma once

#include "input/gunzip.hpp"
#include "input/json.hpp"

namespace rankfold {

/// A JSON object, plain or gzipped, one of whose members is an array of any size. The array is cut between
/// elements and parsed a megabyte at a time. Faults are InputErrors.
class JsonStream {
 public:
  JsonStream(const File& file, std::string_view array_key);

  /// Visits an object of the members that stand before the array. Call it first, or not at all.
  void read_head(JsonVisitor visit);
  /// Visits each element, and then an object of all the other members.
  void read_rest(JsonVisitor visit_element, JsonVisitor visit_others);

 private:
  enum class Stop : uint8_t { array_opens, array_closes, between_elements, end_of_file };
  bool fill();
  /// Moves `scanned_` to just after the next place of interest.
  Stop scan();
  [[nodiscard]] bool follows_key(size_t bracket) const;
  std::string take_scanned();
  void find_array();

  FileReader file_;
  std::optional<Gunzip> gunzip_;
  std::string quoted_key_;
  uint64_t read_bytes_ = 0;
  std::string buffer_;
  size_t scanned_ = 0;
  int depth_ = 0;
  bool is_in_string_ = false;
  bool is_in_array_ = false;
  std::string others_;
};

}  // namespace rankfold
