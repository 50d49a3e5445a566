#include "site/signal_witness.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "site/system.hpp"

namespace rankfold::site {
namespace {

bool is_pending_in(pid_t process, int signal) {
  constexpr std::string_view key = "\nShdPnd:";
  const std::string status = read_small_file(fmt::format("/proc/{}/status", process));
  const size_t line = status.find(key);
  return line != std::string::npos &&
         (std::stoull(status.substr(line + key.size()), nullptr, 16) >> (signal - 1) & 1U) != 0;
}

}  // namespace

void SignalWitness::start() {
  process_ = ::fork();
  if (process_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
  // Under another name, or `pkill rankfold` would pass for a signal to all.
  ::execl("/bin/sleep", "sleep", "2147483647", nullptr);
  ::_exit(0);
}

void SignalWitness::stop() {
  if (process_ <= 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(std::exchange(process_, 0), nullptr, 0);
}

bool SignalWitness::has_seen(int signal) {
  // A scheduler signals a step's processes one by one.
  for (int attempt = 0; process_ > 0 && attempt < 10; ++attempt) {
    if (is_pending_in(process_, signal)) {
      stop();
      start();
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

}  // namespace rankfold::site
