#include "graph/graph_writer.hpp"

#include <algorithm>
#include <memory_resource>

#include "support/sorting.hpp"

namespace rankfold::graph {
namespace {

/// A late neighbour is late to send and to receive alike. That is a late sender, unless the wait goes on for
/// much longer.
void tell_one_kind_of_wait(std::span<PlacedCall* const> batch) {
  const auto weight_of = [](const PlacedCall* call) {
    return (call->wait_us - call->awaited_from_us) * (call->wait_kind == WaitKind::late_sender ? 1.25F : 1);
  };
  const WaitKind kind = (*std::max_element(batch.begin(), batch.end(), [&](auto* a, auto* b) {
                          return weight_of(a) < weight_of(b);
                        }))->wait_kind;
  for (PlacedCall* call : batch) call->wait_kind = kind;
}

/// Calls that end as one, in a batched kernel or in MPI_Waitall, all seem as long as the last to be served.
void shorten_batches(std::vector<PlacedCall>& calls) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::map<double, std::pmr::vector<PlacedCall*>> batches(&memory);
  for (PlacedCall& call : calls) {
    if (call.role == Role::unmatched || !call.states_overlap() || !(call.awaited_from_us < HUGE_VALF))
      continue;
    // Matching may have shortened a request, so those go by the start of the call that completes them.
    const bool is_request = call.waited_in != 0 && call.awaited_from_us > 0;
    if (is_request || call.role != Role::early)
      batches[std::round(is_request ? call.start_us + call.awaited_from_us : call.end_us())].push_back(&call);
  }
  for (const auto& [time_us, batch] : batches) {
    const double origin_us = batch.front()->start_us;
    float served_us = -HUGE_VALF;
    float end_us = -HUGE_VALF;
    for (const PlacedCall* call : batch) {
      const auto start_us = static_cast<float>(call->start_us - origin_us);
      served_us = std::max(served_us, start_us + call->wait_us);
      end_us = std::max(end_us, start_us + call->duration_us);
    }
    for (PlacedCall* call : batch)
      call->duration_us = std::min(call->duration_us, call->wait_us + (end_us - served_us));
    if (batch.size() > 1 && batch.front()->waited_in != 0) tell_one_kind_of_wait(batch);
  }
}

}  // namespace

const StepFrame* frame_of(const StepFrames& frames, StepId step) {
  const auto found = std::partition_point(frames.begin(), frames.end(),
                                          [&](const StepFrame& frame) { return frame.step < step; });
  return found != frames.end() && found->step == step ? &*found : nullptr;
}

GraphWriter::GraphWriter(Rank rank, std::vector<ChannelCalls> parts, const StepFrames& step_frames,
                         const std::set<StepId>& set_aside)
    : graph{.rank = rank}, frames(step_frames) {
  const bool has_jumps = std::any_of(frames.begin(), frames.end(),
                                     [](const StepFrame& frame) { return frame.clock_jump_us != 0; });
  size_t call_count = 0;
  for (const ChannelCalls& part : parts) call_count += part.calls.size();
  calls.reserve(call_count);
  for (ChannelCalls& part : parts) {
    for (const MatchedCall& call : part.calls) {
      calls.push_back({call, static_cast<uint32_t>(graph.channels.size())});
      if (PlacedCall& own = calls.back(); call.waited_in != 0 && call.awaited_from_us > 0) {
        own.stay_us = own.duration_us;
        own.duration_us = std::fmin(own.duration_us, own.wait_us + std::exchange(own.transit_us, NAN));
      }
      if (const StepFrame* frame = has_jumps ? frame_of(frames, call.step) : nullptr)
        calls.back().start_us -= frame->clock_jump_us;
    }
    graph.channels.push_back(std::move(part.channel));
  }
  sort_by(calls, &PlacedCall::start_us);
  shorten_batches(calls);
  leave_out_stepless_calls(set_aside);
}

void GraphWriter::leave_out_stepless_calls(const std::set<StepId>& set_aside) {
  constexpr double rounding_us = 0.3;  // Of a time since 1970.
  const bool is_timed = !frames.empty() && frames.front().is_timed();
  auto frame = frames.begin();
  double waited_until_us = -HUGE_VAL;
  std::erase_if(calls, [&](PlacedCall& call) {
    bool is_left_out = set_aside.contains(call.step);
    if (call.step == unmarked_step && is_timed) {
      const double time_us =
          call.start_us + std::min<double>(call.duration_us, 2 * rounding_us) - rounding_us;
      while (frame != frames.end() && frame->end_us < time_us) ++frame;
      is_left_out =
          frame == frames.end() ||
          std::max(call.end_us(), call.start_us + call.stay_us) <
              frame->start_us + (call.start_us < frame->start_us - rounding_us ? rounding_us : -rounding_us);
      if (!is_left_out) call.step = frame->step;
    }
    const double from_us = std::max(waited_until_us, call.start_us + std::fmax(0.0F, call.awaited_from_us));
    if (is_left_out && call.waited_in != 0 && call.start_us + call.wait_us > from_us) {
      waited_until_us = call.start_us + call.wait_us;
      wait_states_[{WaitKind{call.wait_kind}, call.waited_in}].outside_steps_us += waited_until_us - from_us;
    }
    return is_left_out;
  });
}

void GraphWriter::reach(double time_us) {
  while (graph.slice_ends.size() + 1 < slice_ends_us.size() &&
         slice_ends_us[graph.slice_ends.size()] < time_us)
    graph.slice_ends.push_back(static_cast<uint32_t>(nodes.size()));
}

std::pair<uint32_t, bool> GraphWriter::enter_step(StepId id, double start_us) {
  const auto [entry, is_new] = step_indexes_.try_emplace(id, static_cast<uint32_t>(steps.size()));
  if (is_new) {
    const StepFrame* frame = frame_of(frames, id);
    steps.push_back({.calls = {graph.rank, id},
                     .longest_gap_node = static_cast<uint32_t>(nodes.size()),
                     .compute_us = frame != nullptr ? frame->compute_us : 0,
                     .start_us = start_us});
  }
  return {entry->second, is_new};
}

uint32_t GraphWriter::add_node(Node node) {
  node.edges_end = static_cast<uint32_t>(edges.size());
  graph.may_hide_waits = graph.may_hide_waits || node.may_hide_a_wait();
  nodes.push_back(node);
  return static_cast<uint32_t>(nodes.size() - 1);
}

uint32_t GraphWriter::add_call(Node node, PlacedCall& call) {
  GraphStep& step = steps[node.step];
  node.rest_us = call.duration_us - call.wait_us;
  node.start_us = static_cast<float>(call.start_us - step.start_us);
  node.wait_us = call.wait_us;
  node.meeting = call.meeting;
  node.partner = call.partner;
  node.channel = call.channel;
  node.role = call.role;
  node.is_call = true;
  node.lacks_member = call.lacks_member;
  node.is_background = call.is_background;
  // A gather that runs beside computing is early enough.
  node.use = call.use == CallUse::forward_gather && call.is_background ? CallUse::other : call.use;
  // The host's own code between two such calls is what posts them.
  for (auto own = nodes.rbegin(); follows_scalar_ && own != nodes.rend() && !own->is_call; ++own) {
    if (own->cause == Cause::host_code) own->use = CallUse::extra_scalar;
  }
  follows_scalar_ = call.use == CallUse::extra_scalar;

  step.end_us = std::max(step.end_us, call.end_us());
  StepCalls& sums = step.calls;
  ++sums.call_count;
  sums.unmatched_count += call.role == Role::unmatched ? 1 : 0;
  sums.transfers_us += node.rest_us;
  if (!call.runs_beside_computing()) sums.awaited_us += node.rest_us;
  sums.held_up_us += node.rest_us * static_cast<float>(call.held_up_255ths) / UINT8_MAX;
  if (call.lacks_member && !call.is_background && call.transit_us > 0)
    sums.absent_wait_us += std::max(0.0F, node.rest_us - call.transit_us);
  if (node.may_hide_a_wait() && !(call.transit_us > 0)) sums.unseen_us += node.rest_us;
  return call.node = add_node(node);
}

void GraphWriter::sum_wait_states() {
  for (const PlacedCall& call : calls) {
    const float waited_us = call.waited_in != 0 ? nodes[call.node].exposed_wait_us : 0;
    if (waited_us > 0) wait_states_[{call.wait_kind, call.waited_in}].waited_us += waited_us;
  }
  for (const auto& [key, sums] : wait_states_)
    graph.wait_states.push_back({graph.rank, key.first, key.second, sums.waited_us, sums.outside_steps_us});
}

/// Backwards, so that a slot is taken at a node's last edge and is free again before the node.
void GraphWriter::give_slots() {
  for (const Node& node : nodes) graph.slot_count = std::max<uint32_t>(graph.slot_count, node.track + 1);
  std::vector<uint32_t> free_slots;
  for (auto index = static_cast<uint32_t>(nodes.size()); index-- > 0 && !edges.empty();) {
    const Node& node = nodes[index];
    if (node.slot != 0) free_slots.push_back(node.slot);
    for (uint32_t edge = first_edge_of(nodes, index); edge < node.edges_end; ++edge) {
      Node& source = nodes[edges[edge].source];
      if (source.slot != 0) continue;
      if (free_slots.empty()) free_slots.push_back(graph.slot_count++);
      source.slot = free_slots.back();
      free_slots.pop_back();
    }
  }
}

RankGraph GraphWriter::finish() && {
  if (nodes.empty()) return std::move(graph);
  edges.resize(nodes.back().edges_end);
  reach(HUGE_VAL);
  sum_wait_states();
  give_slots();
  graph.nodes = PagedArray(std::move(nodes));
  graph.edges = PagedArray(std::move(edges));
  sort_by(shares, [](auto& own) { return own.node; });
  graph.shares = PagedArray(std::move(shares));
  graph.steps = PagedArray(std::move(steps));
  return std::move(graph);
}

}  // namespace rankfold::graph
