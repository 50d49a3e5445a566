#include "site/cpu_text.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "support/text.hpp"

namespace rankfold::site {
namespace {

using Record = std::map<std::string, std::string>;  // By lower-case key.

/// Of "key: value" lines. A line that starts with `opening` opens a record.
std::vector<Record> records_in(std::string_view text, std::string_view opening) {
  std::vector<Record> records;
  for (const std::string_view line : lines_of(text)) {
    const size_t colon = std::min(line.find(':'), line.size());
    const std::string key = lower_case(trimmed(line.substr(0, colon)));
    if (key == opening) records.emplace_back();
    if (!records.empty() && colon < line.size()) records.back()[key] = trimmed(line.substr(colon + 1));
  }
  return records;
}

/// 2600 for "2600 MHz". Unknown unless it is positive.
double leading_number(std::string_view text) {
  const double number = parse_real(text.substr(0, text.find_first_not_of("0123456789."))).value_or(0);
  return number > 0 ? number : unknown;
}

std::string arm_core_name(const std::string& implementer, const std::string& part) {
  static const std::map<std::string, std::string> cores{
      {"0x48 0xd01", "Kunpeng 920"}, {"0x41 0xd05", "Cortex-A55"},  {"0x41 0xd08", "Cortex-A72"},
      {"0x41 0xd0c", "Neoverse N1"}, {"0x41 0xd40", "Neoverse V1"}, {"0x41 0xd49", "Neoverse N2"},
      {"0x41 0xd4f", "Neoverse V2"}, {"0x41 0xd85", "Cortex-X925"}, {"0x41 0xd87", "Cortex-A725"},
      {"0x46 0x001", "A64FX"},       {"0xc0 0xac3", "AmpereOne"},   {"0xc0 0xac4", "AmpereOne"},
      {"0x50 0x000", "eMAG"},        {"0x43 0x0af", "ThunderX2"}};
  const auto known = cores.find(lower_case(implementer + " " + part));
  return known != cores.end() ? known->second : fmt::format("ARM implementer {} part {}", implementer, part);
}

OwnedText joined(const std::set<std::string>& models) {
  return models.empty() ? OwnedText() : join({models.begin(), models.end()}, " + ");
}

}  // namespace

Cpus parse_cpuinfo(std::string_view text) {
  Cpus cpus;
  std::set<std::string> models;
  std::map<std::string, double> cores_by_socket;
  for (Record& cpu : records_in(text, "processor")) {
    accumulate(cpus.threads, 1);
    cpus.mhz = std::fmax(cpus.mhz, leading_number(cpu.contains("clock") ? cpu["clock"] : cpu["cpu mhz"]));
    if (cpu.contains("physical id")) cores_by_socket[cpu["physical id"]] = leading_number(cpu["cpu cores"]);
    models.insert(cpu.contains("cpu part") ? arm_core_name(cpu["cpu implementer"], cpu["cpu part"])
                  : cpu.contains("cpu")    ? cpu["cpu"]
                                           : cpu["model name"]);
  }
  for (const auto& [socket, cores] : cores_by_socket) {
    accumulate(cpus.sockets, 1);
    accumulate(cpus.cores, cores);
  }
  models.erase("");
  cpus.model = joined(models);
  return cpus;
}

Cpus parse_dmidecode(std::string_view text) {
  Cpus cpus;
  std::set<std::string> models;
  for (Record& socket : records_in(text, "processor information")) {
    if (lower_case(socket["status"]).starts_with("unpopulated")) continue;
    accumulate(cpus.sockets, 1);
    accumulate(cpus.cores, leading_number(socket["core count"]));
    accumulate(cpus.threads, leading_number(socket["thread count"]));
    // Max Speed is often what the socket could take, and so is never used.
    cpus.mhz = std::fmax(cpus.mhz, leading_number(socket["current speed"]));
    models.insert(socket["version"]);
  }
  for (const char* placeholder : {"", "Unknown", "Not Specified", "<OUT OF SPEC>"}) models.erase(placeholder);
  cpus.model = joined(models);
  return cpus;
}

}  // namespace rankfold::site
