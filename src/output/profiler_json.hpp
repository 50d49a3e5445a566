#pragma once

#include <span>
#include <string>

#include "model/batches.hpp"

/// The JSON objects in which Ascend's tools describe one operation and one link.
namespace rankfold::profiler_json {

/// null if unknown.
void append_number(std::string& out, double number);

/// `transfers` are the operation's own, those of one transport together. A total has no start.
void append_operation(std::string& out, const OperationRow& operation, std::span<const Transfer> transfers,
                      const Symbols& symbols, bool is_total);

/// Appends `"0-1": {...}`.
void append_link(std::string& out, const Link& link, const Symbols& symbols);

/// `"name@group": `
std::string operation_key(Text name, Text group);

}  // namespace rankfold::profiler_json
