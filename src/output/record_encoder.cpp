#include "output/record_encoder.hpp"

#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "output/page_format.hpp"
#include "support/short_text.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

using namespace pages;

enum SerialType : char { null_type = 0, real_type = 7, zero_type = 8 };
constexpr uint32_t longest_short_text = 57;  // Whose serial type takes one byte.

uint64_t text_type_of(const Value& value) { return 13 + 2 * uint64_t{value.text_size}; }

/// Writes eight bytes, and advances by as many as the value needs.
char put_integer(char*& body, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  if (bits <= 1) return static_cast<char>(zero_type + value);
  static constexpr std::array<uint8_t, 8> stored_bytes{1, 2, 3, 4, 6, 6, 8, 8};
  static constexpr std::array<char, 8> serial_types{1, 2, 3, 4, 5, 5, 6, 6};
  const auto size_class =
      static_cast<size_t>(bits < 0x8000 ? bits > 0x7f : std::bit_width(value < 0 ? ~bits : bits) / 8);
  put_u64(body, bits << (64U - 8U * stored_bytes[size_class]));
  body += stored_bytes[size_class];
  return serial_types[size_class];
}

/// Every numeric affinity stores a whole number as an integer. REAL turns it back on reading.
char put_real(char*& body, double value, ColumnType type) {
  // For REAL it only saves space, so a glance at the low bits may rule it out.
  const bool may_be_whole = type != ColumnType::real || (std::bit_cast<uint64_t>(value) & 0xffffU) == 0;
  if (may_be_whole && std::abs(value) < 0x1p63) {
    const auto whole = static_cast<int64_t>(value);
    if (static_cast<double>(whole) == value) return put_integer(body, whole);
  }
  put_u64(body, std::bit_cast<uint64_t>(value));
  body += sizeof value;
  return real_type;
}

[[noreturn]] void throw_misfit(const Table& table) {
  throw std::logic_error(fmt::format("a row does not fit the declaration of {}", table.name));
}

}  // namespace

size_t RecordEncoder::encode(std::span<const Value> row, std::vector<char>& buffer, size_t offset) const {
  if (row.size() != table_.columns.size()) throw_misfit(table_);
  size_t text_bytes = 0;
  size_t types_bytes = row.size();
  for (const Value& value : row) {
    text_bytes += value.text_size;
    if (value.text_size > longest_short_text) [[unlikely]]
      types_bytes += varint_bytes(text_type_of(value)) - 1;
  }
  // The header's size counts the varint that states it.
  const size_t header_bytes = types_bytes + varint_bytes(types_bytes + varint_bytes(types_bytes));
  const size_t most_bytes = header_bytes + text_bytes + row.size() * sizeof(uint64_t);
  if (buffer.size() < offset + most_bytes) buffer.resize(2 * (offset + most_bytes));

  char* const start = buffer.data() + offset;
  char* type = put_varint(start, header_bytes);
  char* body = start + header_bytes;
  const Column* column = table_.columns.data();
  for (const Value& value : row) {
    const ColumnType declared = column++->type;
    const bool wants_text = declared == ColumnType::text;
    if (value.kind == Value::Kind::real && !wants_text) {
      *type++ = put_real(body, value.real, declared);
    } else if (value.kind == Value::Kind::text) {
      if (!wants_text && parse_real(value.text())) [[unlikely]]
        throw_misfit(table_);
      type = put_varint(type, text_type_of(value));
      short_text::copy(body, value.text());
      body += value.text_size;
    } else if (value.kind == Value::Kind::null) {
      *type++ = null_type;
    } else if (wants_text) {
      throw_misfit(table_);
    } else {
      *type++ = put_integer(body, value.integer);
    }
  }
  return static_cast<size_t>(body - start);
}

}  // namespace rankfold
