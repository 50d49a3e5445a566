#include "site/host.hpp"

#include <hwloc.h>

#include <map>
#include <span>

#include "site/system.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace rankfold::site {
namespace {

/// What the kernel's cpufreq says, for the fastest kind of core.
double rated_mhz_in(hwloc_topology_t topology) {
  double mhz = unknown;
  for (int kind = 0; kind < hwloc_cpukinds_get_nr(topology, 0); ++kind) {
    unsigned count = 0;
    hwloc_info_s* entries = nullptr;
    hwloc_cpukinds_get_info(topology, static_cast<unsigned>(kind), nullptr, nullptr, &count, &entries, 0);
    std::map<std::string_view, double> numbers;
    for (const hwloc_info_s& entry : std::span(entries, count))
      numbers[entry.name] = parse_real(entry.value).value_or(unknown);
    for (const char* name : {"FrequencyBaseMHz", "FrequencyMaxMHz"}) {
      if (!(numbers[name] > 0)) continue;
      mhz = std::fmax(mhz, numbers[name]);
      break;
    }
  }
  return mhz;
}

HostFacts ask_hwloc(int process) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return {};
  const Handle<hwloc_topology, hwloc_topology_destroy> owner(topology);
  // The host's own cores, whatever this job may use of them.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (hwloc_topology_load(topology) != 0) return {};
  const auto positive = [](auto number) { return number > 0 ? static_cast<double>(number) : unknown; };
  const auto count_of = [&](hwloc_obj_type_t type) {
    return positive(hwloc_get_nbobjs_by_type(topology, type));
  };
  HostFacts facts{.cpus = {{},
                           count_of(HWLOC_OBJ_PACKAGE),
                           count_of(HWLOC_OBJ_CORE),
                           count_of(HWLOC_OBJ_PU),
                           rated_mhz_in(topology)},
                  .memory_bytes = positive(hwloc_get_root_obj(topology)->total_memory)};
  const Handle<hwloc_bitmap_s, hwloc_bitmap_free> cpus(hwloc_bitmap_alloc());
  char* list = nullptr;
  if (cpus && hwloc_get_proc_cpubind(topology, process, cpus.get(), 0) == 0 &&
      hwloc_bitmap_list_asprintf(&list, cpus.get()) >= 0) {
    facts.binding = Handle<char, std::free>(list).get();
  }
  return facts;
}

void fill_in(HostFacts& facts, const Cpus& other, const char* source) {
  if (!facts.cpus.model) facts.cpus.model = other.model;
  for (const auto count : {&Cpus::sockets, &Cpus::cores, &Cpus::threads})
    facts.cpus.*count = known_or(facts.cpus.*count, other.*count);
  if (facts.mhz_source || !is_known(other.mhz)) return;
  facts.cpus.mhz = other.mhz;
  facts.mhz_source = source;
}

Cpus parse_file(const std::string& path, Cpus (*parse)(std::string_view)) {
  Cpus cpus = parse(read_small_file(path));
  if (!is_known(cpus.threads) && !is_known(cpus.sockets))
    throw std::runtime_error(printable(path) + " lists no processor");
  return cpus;
}

}  // namespace

HostFacts survey_host(const HostOptions& options, int process) {
  const HostFacts own = ask_hwloc(process);
  HostFacts facts{.memory_bytes = own.memory_bytes, .binding = own.binding};
  fill_in(facts, {.mhz = options.cpu_mhz}, "user");
  if (!options.dmidecode_path.empty())
    fill_in(facts, parse_file(options.dmidecode_path, parse_dmidecode), "dmidecode");
  if (options.cpuinfo_path.empty()) fill_in(facts, own.cpus, "cpufreq");
  fill_in(facts,
          options.cpuinfo_path.empty() ? parse_cpuinfo(read_small_file("/proc/cpuinfo"))
                                       : parse_file(options.cpuinfo_path, parse_cpuinfo),
          "cpuinfo");
  if (!facts.mhz_source)
    fill_in(facts, parse_dmidecode(output_of("PATH=$PATH:/usr/sbin dmidecode -t 4 2>/dev/null")),
            "dmidecode");
  return facts;
}

}  // namespace rankfold::site
