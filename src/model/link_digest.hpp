#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "model/batcher.hpp"

namespace rankfold {

/// Brings link rows into the model's form. Those of single operations are reduced, for each kind,
/// group and link, to the fastest, the middle, the three slowest and the total.
class LinkDigest {
 public:
  using KindOf = std::string (*)(std::string_view operation_name);

  LinkDigest(Symbols& symbols, BatchSink& sink, KindOf kind_of)
      : symbols_(symbols), batcher_(sink), kind_of_(kind_of) {}

  /// A link that is named for a statistic already passes through.
  void add(const Link& link, double bandwidth_gb_per_s);
  /// Returns the number of rows delivered.
  uint64_t finish();

 private:
  struct Sample {
    double bandwidth_gb_per_s;
    Link link;
  };
  void reduce(std::string_view kind, std::vector<Sample>& samples);

  Symbols& symbols_;
  Batcher<Link> batcher_;
  KindOf kind_of_;
  Symbol last_name_ = no_symbol;
  Symbol last_kind_ = no_symbol;  // None for a statistic.
  /// By kind, step, group, source and destination.
  std::map<std::tuple<Symbol, Symbol, Symbol, int32_t, int32_t>, std::vector<Sample>> samples_;
};

}  // namespace rankfold
