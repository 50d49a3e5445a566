#include "output/record_encoder.hpp"

#include <fmt/format.h>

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

uint64_t text_type_of(uint64_t size_bytes) { return 13 + 2 * size_bytes; }

/// Writes eight bytes, and advances by as many as the value needs.
[[gnu::always_inline]] inline char put_integer(char*& body, int64_t value) {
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
[[gnu::always_inline]] inline char put_real(char*& body, double value, ColumnType type) {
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

/// Returns the record's end, or null on meeting a text longer than `most_text_bytes`.
template <uint32_t most_text_bytes>
char* put_record(char* start, size_t header_bytes, const Table& table, std::span<const Value> row) {
  char* type = put_varint(start, header_bytes);
  char* body = start + header_bytes;
  const Column* column = table.columns.data();
  // Unrolled, each column has branches of its own, which are then predicted.
#pragma GCC unroll 16
  for (const Value& value : row) {
    const ColumnType declared = column++->type;
    const bool wants_text = declared == ColumnType::text;
    if (value.kind == Value::Kind::real && !wants_text) {
      *type++ = put_real(body, value.real, declared);
    } else if (value.kind == Value::Kind::text) {
      const std::string_view text = value.text();
      if (text.size() > most_text_bytes) return nullptr;
      if (!wants_text && parse_real(text)) throw_misfit(table);
      type = put_varint(type, text_type_of(text.size()));
      short_text::copy(body, text);
      body += text.size();
    } else if (value.kind == Value::Kind::null) {
      *type++ = null_type;
    } else if (wants_text) {
      throw_misfit(table);
    } else {
      *type++ = put_integer(body, value.integer);
    }
  }
  return body;
}

}  // namespace

size_t RecordEncoder::encode(std::span<const Value> row, std::vector<char>& buffer, size_t offset) const {
  if (row.size() != table_.columns.size()) throw_misfit(table_);
  const auto room_for = [&](size_t size_bytes) {
    if (buffer.size() < offset + size_bytes) buffer.resize(2 * (offset + size_bytes));
    return buffer.data() + offset;
  };
  // The header's size counts the varint that states it.
  const auto header_of = [](size_t types_bytes) {
    return types_bytes + varint_bytes(types_bytes + varint_bytes(types_bytes));
  };

  // Most rows have short texts only, and so need no measuring.
  char* start = room_for(longest_varint_bytes + row.size() * (1 + longest_short_text));
  const char* end = put_record<longest_short_text>(start, header_of(row.size()), table_, row);
  if (end != nullptr) return static_cast<size_t>(end - start);

  size_t body_bytes = 0;
  size_t types_bytes = 0;
  for (const Value& value : row) {
    body_bytes += value.text_size + sizeof(uint64_t);
    types_bytes += varint_bytes(text_type_of(value.text_size));
  }
  start = room_for(header_of(types_bytes) + body_bytes);
  return static_cast<size_t>(put_record<UINT32_MAX>(start, header_of(types_bytes), table_, row) - start);
}

}  // namespace rankfold
