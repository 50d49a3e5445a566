#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace rankfold::xplane {

/// One field of a protobuf message. Only the member that fits its wire type is set.
struct Field {
  uint32_t number = 0;
  int64_t integer = 0;
  std::string_view bytes;
  bool is_integer = false;
};

/// Throws protozero::exception for a malformed message.
void for_each_field(std::string_view message, const auto& visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    Field field{reader.tag()};
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field = {field.number, reader.get_int64(), {}, true};
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.bytes = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    visit(field);
  }
}

/// The last of that number, or an empty one.
inline Field field_in(std::string_view message, uint32_t number) {
  Field found;
  for_each_field(message, [&](const Field& field) { found = field.number == number ? field : found; });
  return found;
}

inline std::vector<std::string_view> messages_in(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number) found.push_back(field.bytes);
  });
  return found;
}

/// Of a repeated field, packed or not.
inline std::vector<int64_t> integers_in(std::string_view message, uint32_t number) {
  std::vector<int64_t> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number != number) return;
    if (field.is_integer) found.push_back(field.integer);
    const char* const end = field.bytes.data() + field.bytes.size();
    for (const char* next = field.bytes.data(); next != end;)
      found.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  });
  return found;
}

}  // namespace rankfold::xplane
