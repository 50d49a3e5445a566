#include "readers/trace/trace_capture.hpp"

namespace rankfold {

void TraceCapture::read(const ReadRequest& request) {
  try {
    EventLog log(request, patterns_);
    log.world_size = profile.world_size.value_or(1);
    const Origin origin = read_events(log, request.symbols, request.issues);
    if (request.before_rows) request.before_rows({origin.process, log.stated_steps()});
    const uint64_t work_count = log.deliver(profile.path, hints_, origin.time_ns);
    profile.is_refused = work_count == 0 && !log.bad.is_empty();
    log.bad.report("trace events", profile.path, request.issues);
  } catch (const InputError& error) {
    profile.is_refused = true;
    request.issues.push_back(error.as_issue(profile.profiler + " trace", profile.path));
  }
}

}  // namespace rankfold
