#pragma once

#include "derive/event_log.hpp"
#include "readers/format.hpp"

namespace rankfold {

/// A capture whose reader only translates events. An InputError costs all of its rows.
class TraceCapture : public Capture {
 public:
  TraceCapture(const ReadOptions& options, const CaptureHints& hints)
      : patterns_(options.patterns), hints_(hints) {
    has_spans = takes_patterns = true;
  }
  void read(const ReadRequest& request) final;

 protected:
  struct Origin {
    int64_t time_ns = 0;   // To be added to the events' times.
    uint32_t process = 0;  // The same in each cycle of one run.
  };

 private:
  virtual Origin read_events(EventLog& log, Symbols& symbols, Issues& issues) = 0;

  UserPatterns patterns_;
  CaptureHints hints_;
};

}  // namespace rankfold
