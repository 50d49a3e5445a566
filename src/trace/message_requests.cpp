#include "trace/message_requests.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

void fill_in(Message& message, const Message& other) {
  if (message.kind == MessageKind::other && (other.kind != MessageKind::other || message.call == no_symbol)) {
    message.kind = other.kind;
    message.call = other.call;
  }
  if (message.group == no_symbol) message.group = other.group;
  if (message.sequence < 0) message.sequence = other.sequence;
  if (message.tag < 0) message.tag = other.tag;
  if (!is_known(message.size_bytes)) message.has_size_of_share = other.has_size_of_share;
  message.size_bytes = known_or(message.size_bytes, other.size_bytes);
  const bool has_peer = message.peer >= 0 || message.peer_position >= 0;
  if (message.kind != other.kind || message.group != other.group || has_peer) return;
  message.peer = other.peer;
  message.position = other.position;
  message.peer_position = other.peer_position;
}

/// Requests that share a kernel, as one. Its call is unknown if theirs differ.
Message merged(const std::vector<Message>& requests) {
  if (requests.size() == 1) return requests.front();
  Message whole;
  for (const Message& request : requests) {
    whole.group = request.group;
    accumulate(whole.size_bytes, request.size_bytes);
  }
  const auto differ = [](const Message& a, const Message& b) { return a.call != b.call; };
  if (!requests.empty() && std::adjacent_find(requests.begin(), requests.end(), differ) == requests.end()) {
    whole.kind = requests.front().kind;
    whole.call = requests.front().call;
  }
  return whole;
}

bool is_send_or_receive(const Message& message) {
  return message.kind == MessageKind::send || message.kind == MessageKind::receive;
}

}  // namespace

void MessageRequests::add(Source source, uint32_t thread, const Message& request) {
  threads_[thread].at(static_cast<size_t>(source)).requests.push_back(request);
}

void MessageRequests::sort() {
  for (auto& [id, thread] : threads_) {
    for (List& list : thread) {
      sort_by(list.requests, &Message::start_ns);
    }
  }
}

const Message* MessageRequests::List::enclosing(int64_t time_ns) const {
  const auto after = std::partition_point(
      requests.begin(), requests.end(), [&](const Message& request) { return request.start_ns <= time_ns; });
  return after != requests.begin() && std::prev(after)->end_ns >= time_ns ? &*std::prev(after) : nullptr;
}

std::vector<Message> MessageRequests::List::take_until(int64_t time_ns) {
  std::vector<Message> taken;
  for (; launched_count < requests.size() && requests[launched_count].start_ns <= time_ns; ++launched_count)
    taken.push_back(requests[launched_count]);
  return taken;
}

bool MessageRequests::encloses(uint32_t thread, int64_t time_ns) const {
  const auto lists = threads_.find(thread);
  return lists != threads_.end() && std::any_of(lists->second.begin(), lists->second.end(),
                                                [&](const List& list) { return list.enclosing(time_ns); });
}

void MessageRequests::describe(Message& message, uint32_t thread, int64_t time_ns) const {
  const auto lists = threads_.find(thread);
  if (lists == threads_.end()) return;
  for (const Source source : {Source::framework_record, Source::annotation, Source::posting}) {
    if (const Message* request = lists->second.at(static_cast<size_t>(source)).enclosing(time_ns))
      fill_in(message, *request);
  }
}

MessageRequests::Carried MessageRequests::carried_by(Message stated, uint32_t thread, int64_t launch_ns) {
  describe(stated, thread, launch_ns);
  std::vector<Message> records = threads_[thread].front().take_until(launch_ns);
  const std::vector<Message> calls = threads_[thread].back().take_until(launch_ns);
  if (stated.kind == MessageKind::other || stated.kind == MessageKind::send_receive) {
    // An earlier collective that led to no kernel, as in a group of one, is no part of this batch.
    if (std::any_of(records.begin(), records.end(), is_send_or_receive)) {
      std::erase_if(records, [](const Message& record) { return !is_send_or_receive(record); });
    } else if (records.size() > 1) {
      records.erase(records.begin(), std::prev(records.end()));
    }
    const std::vector<Message>& batch = records.empty() ? calls : records;
    const bool names_peers = std::all_of(batch.begin(), batch.end(), [](const Message& request) {
      return is_send_or_receive(request) && (request.peer >= 0 || request.peer_position >= 0);
    });
    if (!batch.empty() && names_peers) return {batch, records.empty()};
    fill_in(stated, merged(batch));
  }
  fill_in(stated, merged(calls));
  return {{stated}, !calls.empty()};
}

}  // namespace rankfold
