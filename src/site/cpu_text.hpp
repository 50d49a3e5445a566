#pragma once

#include <string>

#include "model/numbers.hpp"
#include "model/symbols.hpp"

namespace rankfold::site {

/// Counts are of the whole host.
struct Cpus {
  OwnedText model;
  double sockets = unknown;
  double cores = unknown;
  double threads = unknown;
  double mhz = unknown;
};

/// The text of /proc/cpuinfo. On ARM it gives only threads, and the kinds of core as the model.
Cpus parse_cpuinfo(std::string_view text);
/// The output of `dmidecode -t 4`.
Cpus parse_dmidecode(std::string_view text);

}  // namespace rankfold::site
