#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

/// The parts of SQLite's file format that the page writer needs: https://www.sqlite.org/fileformat2.html
namespace rankfold::pages {

using PageNumber = uint32_t;  // From 1.

constexpr size_t page_bytes = 4096;
/// SQLite keeps its locks at this offset, and never stores data in that page.
constexpr PageNumber lock_byte_page = (1U << 30U) / page_bytes + 1;
constexpr PageNumber last_page = 0xfffffffe;

constexpr char leaf_type = 0x0d;
constexpr char interior_type = 0x05;
constexpr size_t leaf_header_bytes = 8;
constexpr size_t interior_header_bytes = 12;
constexpr size_t longest_varint_bytes = 9;

constexpr uint64_t offset_of(PageNumber page) { return uint64_t{page - 1} * page_bytes; }

inline void put_u16(char* at, size_t value) {
  at[0] = static_cast<char>(value >> 8U);
  at[1] = static_cast<char>(value);
}

inline void put_u32(char* at, uint32_t value) {
  put_u16(at, value >> 16U);
  put_u16(at + 2, value);
}

inline void put_u64(char* at, uint64_t value) {
  if constexpr (std::endian::native == std::endian::little) value = __builtin_bswap64(value);
  std::memcpy(at, &value, sizeof value);
}

inline uint32_t get_u32(const char* at) {
  uint32_t value = 0;
  for (int i = 0; i < 4; ++i) value = value << 8U | static_cast<uint8_t>(at[i]);
  return value;
}

inline size_t varint_bytes(uint64_t value) {
  if (value < 0x4000) return value < 0x80 ? 1 : 2;  // Counting bits is slow on some CPUs.
  const auto bits = static_cast<size_t>(std::bit_width(value | 1U));
  return bits > 56 ? longest_varint_bytes : (bits + 6) / 7;
}

/// Seven bits a byte, most significant first; a ninth byte holds eight. Returns the end.
inline char* put_varint(char* at, uint64_t value) {
  if (value < 0x80) {
    *at = static_cast<char>(value);
    return at + 1;
  }
  const size_t size = varint_bytes(value);
  const unsigned last_bits = size == longest_varint_bytes ? 8 : 7;
  at[size - 1] = static_cast<char>(value & ((1U << last_bits) - 1));
  value >>= last_bits;
  for (size_t i = size - 1; i-- > 0; value >>= 7U) at[i] = static_cast<char>(value | 0x80U);
  return at + size;
}

/// Writes the header that leaf and interior pages share.
inline void put_page_header(char* page, char type, size_t cell_count, size_t content_start) {
  page[0] = type;
  put_u16(page + 3, cell_count);
  put_u16(page + 5, content_start);
}

}  // namespace rankfold::pages
