#pragma once

#include <sys/types.h>

namespace rankfold::site {

/// Tells a signal that was sent to this process alone from one that its whole group, or job step, was sent.
/// The witness is an idle child, in which the signals that are blocked here stay pending.
class SignalWitness {
 public:
  SignalWitness() { start(); }
  SignalWitness(const SignalWitness&) = delete;
  ~SignalWitness() { stop(); }

  /// Once for each signal that this process takes.
  bool has_seen(int signal);

 private:
  void start();
  void stop();

  pid_t process_ = 0;
};

}  // namespace rankfold::site
