#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "support/os_file.hpp"

namespace rankfold {

/// The right to write one output folder, held as a subfolder that also holds the temporary files.
/// mkdir is atomic on every file system, where locks are not; a heartbeat marks the holder as alive.
/// The subfolder goes when the lease ends, on SIGTERM, SIGINT and SIGHUP too. After SIGKILL the next
/// run clears it: at once on the same host, and on another once the heartbeat is a minute old.
class Lease {
 public:
  /// Throws if a live run holds it.
  Lease(const std::string& output_folder, const std::string& run_id);
  Lease(const Lease&) = delete;
  ~Lease();

  /// A path for a temporary file, which does not end in `name`: viewers pick up results by name.
  std::string temporary_path(std::string_view name);

  /// While it lives, a signal waits, so that a few renames happen all or not at all.
  class Uninterrupted {
   public:
    Uninterrupted();
    Uninterrupted(const Uninterrupted&) = delete;
    ~Uninterrupted();
  };

  /// Lets this process's leases clean up on a signal. For a program's main(), not for a library.
  static void clean_up_on_signals();

 private:
  void take_over_if_abandoned(const std::string& output_folder) const;
  void release() noexcept;

  std::string folder_;
  std::string run_id_;
  OsFile holder_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::jthread heartbeat_;
};

}  // namespace rankfold
