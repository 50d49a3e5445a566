#pragma once

#include "model/table.hpp"

/// Shorthand for declaring the modes' tables.
namespace rankfold::schema {

inline Column text_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::text, "", meaning};
}
inline Column integer_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::integer, "", meaning};
}
inline Column ns_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::real, "ns", meaning};
}
inline Column us_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::real, "us", meaning};
}
inline Column percent_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::real, "%", meaning};
}
inline Column rank_column(std::string_view name) { return integer_column(name, "Global rank"); }
inline Column whole_ns_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::integer, "ns", meaning};
}
inline Column real_column(std::string_view name, std::string_view meaning) {
  return {name, ColumnType::real, "", meaning};
}

}  // namespace rankfold::schema
