#pragma once

#include "analyses/analysis.hpp"
#include "model/mode_schema.hpp"

/// msprof-analyze's summary modes. docs/modes.md has what each means.
namespace rankfold::modes {

/// An analysis that needs its first stream, and may use more.
class Mode : public Analysis {
 public:
  Mode(const RunContext& run, Tables tables, Stream required, StreamSet others = {})
      : Analysis(run), tables_(std::move(tables)), required_(required), streams_(others) {
    streams_.add({required});
  }
  [[nodiscard]] Tables tables() const override { return tables_; }
  [[nodiscard]] StreamSet streams() const override { return streams_; }
  [[nodiscard]] StreamSet required_streams() const override { return {required_}; }

 private:
  Tables tables_;
  Stream required_;
  StreamSet streams_;
};

}  // namespace rankfold::modes
