#include "explain/bottleneck_words.hpp"
#include "explain/caveats.hpp"
#include "explain/excerpts.hpp"
#include "model/schema.hpp"

namespace rankfold {
namespace diagnosis {
namespace {

/// Puts the diagnosis into words and pictures.
class Explain final : public Analysis {
 public:
  using Analysis::Analysis;

  [[nodiscard]] StreamSet extra_streams() const override { return excerpts_.streams(); }
  std::unique_ptr<RankScan> scan(const RankContext& rank) override { return excerpts_.scan(rank); }

  void combine() override {
    const auto& [diagnosis, workload, details, graph, named_work] = need<Diagnosed>();
    excerpts_.cut(choose_excerpts(diagnosis, workload, details, graph, run_), diagnosis, need<JobSteps>(),
                  graph);
  }

  void finish(TableStore& tables) override {
    if (!run_.processes.is_root()) return;
    const auto& [diagnosis, workload, details, graph, named_work] = need<Diagnosed>();
    write_bottlenecks(diagnosis, workload, run_.job, tables);
    write_caveats(diagnosis, workload, details, run_, tables);
    excerpts_.write(tables);
  }

 private:
  Excerpts excerpts_{run_};
};

}  // namespace
}  // namespace diagnosis

extern const AnalysisKind explanation_analysis{
    .modes = {"diagnose", "budget"},
    .tables = {&schema::caveat, &schema::bottleneck, &schema::excerpt, &schema::excerpt_rank,
               &schema::excerpt_span, &schema::excerpt_path},
    .streams = {Stream::step_bounds},
    .needs = products<diagnosis::Diagnosed, JobSteps>(),
    .make = make_analysis<diagnosis::Explain>};

}  // namespace rankfold
