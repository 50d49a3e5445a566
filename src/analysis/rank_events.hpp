#pragma once

#include <map>

#include "model/batches.hpp"
#include "model/spooled_rows.hpp"
#include "support/function_ref.hpp"
#include "support/spool.hpp"

namespace rankfold {

/// A Span, in two thirds of the bytes.
struct KeptSpan {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  Symbol name = no_symbol;
  Track track;
  Category category = Category::kernel;
};

/// "kernel", "operator", "frame".
std::string_view name_of(Category category);

/// One rank's whole timeline, on its own clock.
class RankEvents final : public TypedSink<RankEvents> {
 public:
  static constexpr StreamSet streams = span_streams.with({Stream::busy_times, Stream::idle_times});

  explicit RankEvents(Spool spool) : spool_(std::move(spool)) {}

  void add(std::span<const Span> batch);
  void add(std::span<const BusyTime> batch);
  void add(std::span<const IdleTime> batch);
  /// A derivation also delivers rows that nobody asked for.
  void add(const auto& /*others*/) {}
  void discard(Stream stream) override;
  /// After the last add().
  void close(const Symbols& symbols);

  /// Of the spans.
  [[nodiscard]] std::map<Symbol, std::string> names() const;
  /// Such as "thread 2" or "device 0, stream 1". Threads are numbered as they appear.
  [[nodiscard]] std::string lane_of(const KeptSpan& span) const;

  SpooledRows<KeptSpan> spans;
  SpooledRows<BusyTime> busy_times;
  SpooledRows<IdleTime> idle_times;

 private:
  Spool spool_;
  std::vector<uint8_t> is_used_;  // By symbol.
  Blob names_;
  std::map<uint32_t, size_t> thread_numbers_;
};

}  // namespace rankfold
