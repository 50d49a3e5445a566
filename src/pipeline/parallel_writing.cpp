#include "pipeline/parallel_writing.hpp"

#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <functional>

namespace rankfold {
namespace {

/// Those that keep writes of several hosts to one file apart, and spread them over servers. NFS does neither.
bool is_on_parallel_file_system(const std::string& path) {
  constexpr uint32_t lustre = 0x0BD00BD0;
  constexpr uint32_t gpfs = 0x47504653;
  constexpr uint32_t beegfs = 0x19830326;
  constexpr uint32_t panfs = 0xAAD7AAEA;
  constexpr uint32_t ceph = 0x00C36400;
  static constexpr std::array types{lustre, gpfs, beegfs, panfs, ceph};
  struct statfs system {};
  return ::statfs(path.c_str(), &system) == 0 &&
         std::find(types.begin(), types.end(), static_cast<uint32_t>(system.f_type)) != types.end();
}

}  // namespace

bool parallel_writing_pays(const std::vector<Source>& sources, const std::string& folder,
                           Communicator& processes) {
  // One host writes this in about a second, which is what the detour through scratch costs.
  constexpr uint64_t least_bytes = uint64_t{1} << 30;
  if (processes.is_true_anywhere(!is_on_parallel_file_system(folder) ||
                                 processes.of_this_host()->count() == processes.count()))
    return false;
  uint64_t size_bytes = 0;
  for (const Source& source : sources) size_bytes += source.weight_bytes;
  return broadcast(processes, reduce(processes, size_bytes,
                                     [](uint64_t& sum, uint64_t more) { sum += more; }) >= least_bytes);
}

}  // namespace rankfold
