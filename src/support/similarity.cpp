#include "support/similarity.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace rankfold {
namespace {

/// The longest common piece, and then the same on either side of it.
size_t matched_bytes(std::string_view left, std::string_view right) {
  size_t longest = 0;
  size_t left_end = 0;
  size_t right_end = 0;
  std::vector<size_t> lengths(right.size() + 1);
  for (size_t row = 1; row <= left.size(); ++row) {
    for (size_t column = right.size(); column > 0; --column) {
      lengths[column] = left[row - 1] == right[column - 1] ? lengths[column - 1] + 1 : 0;
      if (lengths[column] < longest || (lengths[column] == longest && row > left_end)) continue;
      longest = lengths[column];
      left_end = row;
      right_end = column;
    }
  }
  if (longest == 0) return 0;
  return longest + matched_bytes(left.substr(0, left_end - longest), right.substr(0, right_end - longest)) +
         matched_bytes(left.substr(left_end), right.substr(right_end));
}

}  // namespace

double similarity(std::string_view left, std::string_view right, double least) {
  if (left == right) return 1;
  const auto share_of = [&](size_t count) {
    return 2 * static_cast<double>(count) / static_cast<double>(left.size() + right.size());
  };
  std::array<int, 256> counts{};
  for (const char letter : left) ++counts.at(static_cast<unsigned char>(letter));
  size_t shared = 0;
  for (const char letter : right) shared += counts.at(static_cast<unsigned char>(letter))-- > 0 ? 1 : 0;
  return share_of(shared) < least ? 0 : share_of(matched_bytes(left, right));
}

}  // namespace rankfold
