#pragma once

#include "site/cpu_text.hpp"

namespace rankfold::site {

struct HostOptions {
  double cpu_mhz = unknown;
  std::string cpuinfo_path;    // Empty: ask this host.
  std::string dmidecode_path;  // Empty: run dmidecode, if the frequency is still unknown.
};

struct HostFacts {
  Cpus cpus;
  OwnedText mhz_source;
  double memory_bytes = unknown;
  OwnedText binding;  // "0-3,8"
};

/// `process` is the one whose binding is wanted; 0 is the caller.
HostFacts survey_host(const HostOptions& options, int process);

}  // namespace rankfold::site
