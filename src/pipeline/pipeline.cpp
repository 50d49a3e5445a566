#include "pipeline/pipeline.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <set>

#include "explain/sentences.hpp"
#include "model/schema.hpp"
#include "output/database_views.hpp"
#include "output/hdf5_file.hpp"
#include "output/mode_files.hpp"
#include "output/page_file.hpp"
#include "output/rank_exports.hpp"
#include "output/remote_pages.hpp"
#include "output/result_folder.hpp"
#include "output/text_files.hpp"
#include "parallel/launch.hpp"
#include "pipeline/analysis_set.hpp"
#include "pipeline/baseline.hpp"
#include "pipeline/capture_choice.hpp"
#include "pipeline/discovery.hpp"
#include "pipeline/earlier_cycles.hpp"
#include "pipeline/earlier_result.hpp"
#include "pipeline/parallel_writing.hpp"
#include "pipeline/rank_reading.hpp"
#include "pipeline/reading_queue.hpp"
#include "pipeline/run_record.hpp"
#include "pipeline/selection/replica_choice.hpp"
#include "pipeline/warnings.hpp"
#include "readers/registry.hpp"
#include "support/memory.hpp"
#include "support/side_task.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Besides chunks, which are longer, the funnel carries one of these bytes for each rank that is done.
enum class RankDone : char { with_rows, without_rows };

constexpr std::string_view insight_advice =
    "MindStudio Insight takes a folder that holds a cluster_analysis.db for a database capture, and will not "
    "load the timelines of this text one; "
    "before you open it there, move that file out, or merge with -o into another folder";

int choose_thread_count(const Plan& plan, Communicator& processes, RunListener& listener) {
  const ThreadPlan threads = plan_threads(processes);
  if (!threads.advice.empty()) listener.on_advice(threads.advice);
  return plan.options.thread_count > 0 ? plan.options.thread_count : threads.thread_count;
}

class Merge {
 public:
  Merge(const Plan& plan, Communicator& processes, RunListener& listener)
      : plan_(plan),
        processes_(processes),
        listener_(listener),
        workers_(choose_thread_count(plan, processes, listener)) {
    result_.process_count = processes.count();
    result_.thread_count = workers_.thread_count();
  }

  /// Nothing if the ranks together show that they must be read otherwise. `next_plan` then says how.
  std::optional<MergeResult> run(Plan& next_plan) && {
    std::vector<Source> share;
    phase("discover", [&] {
      claim_output();
      share = find_sources();
    });
    phase("identify", [&] {
      const bool is_shared = processes_.count() > 1 && !plan_.options.is_node_local;
      captures_ = open_sources(std::move(share), plan_.reading, workers_, issues_, is_shared);
      processes_.is_true_anywhere(false);  // So the phase lasts until the last is done.
    });
    phase("decide", [&] { decide(); });
    phase("read", [&] { read(); });
    if (must_read_again(next_plan)) return std::nullopt;
    phase("combine", [&] {
      analyses_->combine();
      write_tables([&](TableStore& tables, Post /*post*/, Ask /*ask*/) { analyses_->finish(tables); });
      analyses_.reset();
      for (auto& [key, value] : analyses_info_.take()) run_info_[key] = std::move(value);
    });
    phase("publish", [&] {
      Issues issues = concatenate(processes_, issues_.take());
      serially([&] { publish(std::move(issues)); });
    });
    result_.is_complete = broadcast(processes_, result_.is_complete);
    result_.root_received_bytes = processes_.received_bytes();
    result_.root_cpu_seconds = static_cast<double>(std::clock() - start_clock_) / CLOCKS_PER_SEC;
    return std::move(result_);
  }

 private:
  void phase(const char* name, FunctionRef<void()> work) {
    const auto start = Clock::now();
    work();
    release_freed_memory();
    result_.phases.push_back({name, seconds_since(start)});
  }

  void serially(FunctionRef<void()> step) {
    const auto start = Clock::now();
    on_root(processes_, step);
    result_.serial_seconds += seconds_since(start);
  }

  /// First of all, so that a run with nowhere to write fails before it has read anything.
  void claim_output() {
    serially([&] {
      for (const std::string& input :
           plan_.options.is_node_local ? std::vector<std::string>() : plan_.options.inputs) {
        std::error_code error;
        if (!std::filesystem::exists(std::filesystem::status(input, error)))
          throw std::system_error(error, "cannot read " + input);
      }
    });
    const auto output =
        broadcast(processes_, processes_.is_root() ? output_path_of(plan_.options) : std::nullopt);
    if (!output) throw UsageError("name an output folder with -o: the input is not one writable folder");
    serially([&] {
      const std::string run_id = new_run_id();
      folder_ = std::make_unique<ResultFolder>(*output, run_id);
      run_info_["provenance.run_id"] = run_id;
    });
    output_folder_ =
        broadcast(processes_, folder_ ? std::filesystem::absolute(folder_->published_path("")).string() : "");
  }

  /// Collective. Publishing replaces files there.
  void refuse_input_in_output(const std::vector<Source>& sources) {
    std::error_code absent;
    const std::string folder = child_path(std::filesystem::canonical(output_folder_, absent).string(), "");
    if (processes_.is_true_anywhere(
            !absent && std::any_of(sources.begin(), sources.end(),
                                   [&](const Source& source) { return source.path.starts_with(folder); })))
      throw UsageError("the output folder " + printable(folder) +
                       " holds some of the input; choose another with -o");
  }

  /// Returns this process's share. With node-local input, each host deals its own.
  std::vector<Source> find_sources() {
    const auto host = plan_.options.is_node_local ? processes_.of_this_host() : nullptr;
    Communicator& sharers = host ? *host : processes_;
    std::vector<Source> sources = discover(plan_.options.inputs, plan_.reading, sharers, workers_, issues_);
    refuse_input_in_output(sources);
    auto prints = concatenate(
        processes_, sharers.is_root() ? std::vector{fingerprint_of(sources)} : std::vector<std::string>());
    sort_items(prints);
    run_info_["provenance.input_fingerprint"] =
        prints.size() == 1 ? prints.front() : fingerprint(join(prints, ""));
    writes_in_parallel_ = plan_.options.writes_in_parallel;
    if (!writes_in_parallel_ && plan_.options.may_write_in_parallel &&
        parallel_writing_pays(sources, output_folder_, processes_)) {
      writes_in_parallel_ = true;
      if (processes_.is_root())
        listener_.on_advice("the output is on a parallel file system, so every process writes its own pages");
    }
    const bool root_writes_all = !host && !writes_in_parallel_;
    return assign(std::move(sources), plan_.reading, root_writes_all, sharers);
  }

  void decide() {
    CaptureSelection selection = choose_captures(captures_, plan_, processes_, workers_,
                                                 [&](FunctionRef<void()> step) { serially(step); });
    uses_ = std::move(selection.uses);
    job_ = std::move(selection.job);
    sites_ = std::move(selection.sites);
    run_info_["profiler"] = selection.profiler.empty() ? OwnedText() : selection.profiler;
    has_text_input_ = selection.has_text_input;
    issues_.add_all(std::move(selection.issues));
    if (processes_.is_root()) issues_.add_all(plan_.notices);

    baseline_ = open_baseline(plan_.options.baseline_path, processes_, workers_);
    analyses_.emplace(plan_.options.modes, RunContext{job_, sites_, processes_, workers_, issues_,
                                                      analyses_info_, plan_.options, &baseline_});
    tables_ = {&schema::run_info, &schema::data_issue};
    append(tables_, analyses_->tables());
    serially([&] { pages_ = std::make_unique<PageFile>(folder_->stage(result_files::database), tables_); });
  }

  /// Lets `work` fill tables in every process, while the root puts their pages into the file.
  void write_tables(FunctionRef<void(TableStore&, Post, Ask)> work, Answer answer = no_answer) {
    const auto store_id = static_cast<uint32_t>(store_count_++ * processes_.count() + processes_.index());
    RemotePages remote;
    const auto keep = [&](Bytes chunk) { remote.add(std::move(chunk)); };
    const bool writes_itself = writes_in_parallel_ && !processes_.is_root();
    processes_.funnel(
        [&](Post post, Ask ask) {
          SegmentStore store(tables_, store_id, writes_itself ? Post(keep) : post);
          work(store, post, ask);
        },
        [&](Bytes& message) {
          message.size() == 1 ? count_rank(unpack<RankDone>(message)) : pages_->add(message);
        },
        answer);
    if (writes_in_parallel_)
      remote.write(processes_, pages_.get(), folder_ ? folder_->stage(result_files::database) : "");
  }

  void count_rank(RankDone outcome) {
    const std::lock_guard lock(progress_mutex_);
    has_rows_ = has_rows_ || outcome == RankDone::with_rows;
    listener_.on_progress(++ranks_read_, job_.found.size());
  }

  void read() {
    Collector<std::pair<Rank, Host>> late_hosts;  // A trace may name its host after its events.
    Collector<int64_t> dates_ms;                  // Which may also stand after the events.
    const EarlierCycles cycles(captures_, uses_, plan_.reading, workers_);
    const auto read_one = [&](const ReadingQueue::Task& task, TableStore& tables, Post post) {
      const std::shared_ptr<Capture>& capture = task.capture;
      const auto& [rank, keep_issues, is_companion, earlier_cycles, replica] = task.use;
      Issues issues = keep_issues ? std::move(capture->identity_issues) : Issues();
      if (is_companion) {
        read_rank({capture}, rank.value_or(0), *analyses_, std::nullopt, tables, issues);
      } else if (rank) {
        const bool had_host = capture->profile.host.has_value();
        report_unused_patterns(*capture, plan_.reading.patterns, issues);
        auto [has_rows, inferred_rounds, opening] =
            read_rank(cycles.with(capture, task.use), *rank, *analyses_, plan_.options.step, tables, issues);
        if (has_rows && job_.replicas.count() == 1) inferred_rounds_.add(inferred_rounds);
        if (!opening.requests.empty()) openings_.add({*rank, std::move(opening)});
        if (const auto& host = capture->profile.host; host && !had_host) late_hosts.add({*rank, *host});
        dates_ms.add(capture->profile.captured_at_ms.value_or(0));
        const bool has_site = capture->profile.host && !capture->profile.is_refused;
        post(pack(has_rows || (has_site && !plan_.options.step) ? RankDone::with_rows
                                                                : RankDone::without_rows));
      }
      for (Issue& issue : issues) issue.rank = rank;
      issues_.add_all(std::move(issues));
    };
    ReadingQueue queue(std::move(captures_), std::move(uses_), plan_.reading, processes_,
                       workers_.thread_count());
    write_tables(
        [&](TableStore& tables, Post post, Ask ask) {
          workers_.while_any([&] {
            const auto task = queue.next(ask);
            if (task) read_one(*task, tables, post);
            return task.has_value();
          });
        },
        [&](const Bytes& question) { return queue.answer(question); });
    for (auto& [rank, host] : concatenate(processes_, late_hosts.take()))
      sites_.at(rank).host = std::move(host);
    int64_t newest_ms = 0;
    for (const int64_t date_ms : concatenate(processes_, dates_ms.take()))
      newest_ms = std::max(newest_ms, date_ms);
    if (newest_ms > 0) run_info_["provenance.captured"] = utc_text(newest_ms);
  }

  bool must_read_again(Plan& next_plan) {
    if (job_.replicas.count() == 1) {
      const auto openings = concatenate(processes_, openings_.take());
      next_plan.replicas =
          broadcast(processes_, selection::replicas_by_pace({openings.begin(), openings.end()}));
      if (next_plan.replicas.count() > 1) return true;
    }
    UserPatterns& patterns = next_plan.reading.patterns;
    if (patterns.meetings.empty()) {
      for (const auto& member : analyses_->members()) member.analysis->review_reading(patterns.meetings);
      for (const auto& [name, form] : patterns.meetings) {
        next_plan.notices.push_back({IssueCode::not_recorded,
                                     fmt::format("library of {}", vocabulary::kernel_type(name)),
                                     join(plan_.options.inputs, ", "),
                                     "this kernel ends together on several ranks, however unevenly they "
                                     "began it, so it counts as communication; "
                                     "--communication-pattern saves finding that out",
                                     Severity::notice});
      }
      if (!patterns.meetings.empty()) return true;
    }
    if (do_inferred_steps_agree() || (!patterns.step_choice.infers && patterns.step_choice.call.empty()))
      return false;
    patterns.step_choice.infers = false;
    patterns.step_choice.call.clear();
    next_plan.notices.push_back({IssueCode::not_recorded, "common period", join(plan_.options.inputs, ", "),
                                 "the ranks repeat their work unequally often, so no steps were "
                                 "inferred; --no-inferred-steps saves finding that out",
                                 Severity::notice});
    return true;
  }

  bool do_inferred_steps_agree() {
    const std::vector<int64_t> own = inferred_rounds_.take();
    const auto counts = reduce(processes_, std::set(own.begin(), own.end()),
                               [](auto& all, const auto& more) { all.insert(more.begin(), more.end()); });
    return broadcast(processes_, counts.size() <= 1);
  }

  [[nodiscard]] std::optional<EarlierResult> result_to_add_to() const {
    const std::string path = folder_->published_path(result_files::database);
    if (!only_adds(plan_.options.modes) || !std::filesystem::exists(path)) return std::nullopt;
    EarlierResult earlier(path);
    if (earlier.can_take(plan_, job_, run_info_)) return earlier;
    throw std::runtime_error(
        fmt::format("{} was made from other input, ranks or steps, so nothing can be added to it; add the "
                    "mode 'all' to replace it, or choose another output",
                    printable(path)));
  }

  void publish(Issues issues) {
    auto earlier = result_to_add_to();
    if (earlier) earlier->hand_on(plan_, job_, run_info_, issues);
    std::erase_if(issues, [&](const Issue& issue) {  // A probe may have named the host since.
      const bool is_of_host =
          issue.severity == Severity::notice && (issue.subject == "host" || issue.subject == "HOST_INFO");
      const auto site = sites_.find(issue.rank.value_or(-1));
      return is_of_host && site != sites_.end() && site->second.host;
    });
    consolidate(issues);
    result_.warnings = aggregate_warnings(issues, sites_);
    if (!has_rows_) throw std::runtime_error(nothing_usable());
    for (const Issue& issue : issues) {  // Dumps can show a rank that nothing had counted.
      if (issue.code != IssueCode::missing_rank || issue.rank != job_.world_size) continue;
      std::vector<Rank> expected = job_.expected.to_vector();
      expected.push_back(job_.world_size++);
      job_.expected = RankSet(std::move(expected));
    }
    result_.expected_ranks = job_.expected.size();
    result_.found_ranks = job_.found.size();
    result_.is_complete = std::none_of(
        issues.begin(), issues.end(), [](const Issue& issue) { return issue.severity == Severity::warning; });

    const auto place = [&](Bytes chunk) { pages_->add(chunk); };
    SegmentStore store(tables_, store_count_ * processes_.count(), place);
    write_data_issues(issues, store);
    write_run_info(plan_, job_, result_, run_info_, store);
    pages_->finish();
    if (earlier) earlier->copy_other_tables(folder_->stage(result_files::database));

    write_findings(folder_->open_database(SQLITE_OPEN_READWRITE));
    add_views(*folder_);
    const TextFiles text =
        earlier && earlier->has_text_files() ? TextFiles::always : plan_.options.text_files;
    if (text == TextFiles::always || (text == TextFiles::for_text_input && has_text_input_)) {
      write_text_files(*folder_, workers_);
    }
    write_mode_files(
        *folder_,
        plan_.options.text_files == TextFiles::always ? plan_.options.modes : std::vector<std::string>(),
        earlier.has_value());
    write_rank_exports(*folder_, workers_);
    const std::string staged_path = folder_->stage(result_files::database);
    auto syncing = start_side_task([&] { OsFile(staged_path, O_RDONLY).sync(); });
    run_both(
        [&] {
          write_hdf5(*folder_, job_.lists_missing_ranks() ? job_.expected : job_.found,
                     run_info_.at("provenance.run_id").value_or(""));
        },
        [&] { listener_.on_database(staged_path); });
    if (syncing.valid()) syncing.get();
    listener_.before_publishing(*folder_);
    folder_->publish();
    if (has_text_input_ && is_output_within_input()) listener_.on_advice(std::string(insight_advice));
    result_.database_path = folder_->published_path(result_files::database);
    result_.database_bytes = std::filesystem::file_size(result_.database_path);
    result_.row_count = pages_->row_count();
  }

  [[nodiscard]] bool is_output_within_input() const {
    std::error_code absent;
    const std::string output = std::filesystem::canonical(output_folder_, absent);
    return std::any_of(
        plan_.options.inputs.begin(), plan_.options.inputs.end(), [&](const std::string& input) {
          return output.starts_with(std::filesystem::canonical(input, absent).string() + '/') && !absent;
        });
  }

  [[nodiscard]] std::string nothing_usable() const {
    std::string message = "no usable profile in " + printable(join(plan_.options.inputs, ", "));
    if (plan_.selected_ranks) message += " for the ranks of --rank_list";
    if (!plan_.options.format.empty()) message += " in the format " + plan_.options.format;
    for (const std::string& warning : result_.warnings) message += "\n  " + warning;
    if (plan_.options.step && !job_.found.empty()) return message;
    return message + "\nrankfold looked for\n" + describe_formats();
  }

  const Plan& plan_;
  Communicator& processes_;
  RunListener& listener_;
  Workers workers_;
  Collector<Issue> issues_;
  Collector<int64_t> inferred_rounds_;
  Collector<std::pair<Rank, Opening>> openings_;
  Captures captures_;
  std::vector<CaptureUse> uses_;
  Job job_;
  RankSites sites_;
  RunInfo run_info_;
  Collector<std::pair<std::string, OwnedText>> analyses_info_;
  std::map<Rank, DeferredRead> baseline_;
  std::optional<AnalysisSet> analyses_;
  Tables tables_;
  uint32_t store_count_ = 0;
  std::string output_folder_;
  bool writes_in_parallel_ = false;
  MergeResult result_;
  std::clock_t start_clock_ = std::clock();

  // The root's alone.
  std::unique_ptr<ResultFolder> folder_;
  std::unique_ptr<PageFile> pages_;
  std::mutex progress_mutex_;
  int32_t ranks_read_ = 0;
  bool has_rows_ = false;
  bool has_text_input_ = false;
};

}  // namespace

MergeResult run_merge(const Plan& plan, Communicator& processes, RunListener& listener) {
  for (Plan next_plan = plan;;) {
    const Plan this_plan = next_plan;
    if (auto result = Merge(this_plan, processes, listener).run(next_plan)) return std::move(*result);
  }
}

}  // namespace rankfold
