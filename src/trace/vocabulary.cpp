#include "trace/vocabulary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace rankfold::vocabulary {
namespace {

using enum MessageKind;
using Role = CommunicationRange::Role;

template <class Meaning>
struct Spelling {
  std::string_view word;
  Meaning meaning;
};

/// In lower case and without underscores. The first that a name contains counts, here and below.
constexpr auto message_kinds = std::to_array<Spelling<MessageKind>>({
    {"sendrecv", send_receive},
    {"send", send},
    {"recv", receive},
    {"receive", receive},
    {"mpiwait", wait},
    {"mpitest", wait},
    {"reducescatter", reduce_scatter},
    {"allreduce", all_reduce},
    {"crossdevicereduce", all_reduce},
    {"allgather", all_gather},
    {"alltoallv", uneven_all_to_all},
    {"alltoall", all_to_all},
    {"dispatch", all_to_all},
    {"combine", all_to_all},
    {"barrier", barrier},
    {"notify", barrier},
    {"broadcast", broadcast},
    {"bcast", broadcast},
    {"gather", gather},
    {"scatter", scatter},
    {"reduce", reduce},
});

/// Kernels named "<prefix>..._<call>_...".
constexpr auto kernel_prefixes = std::to_array<Spelling<std::string_view>>(
    {{"nccl", "nccl"}, {"rccl", "nccl"}, {"msccl", "nccl"}, {"oneccl", "xccl"}, {"xccl", "xccl"}});

/// Kernels that are named for what they do, and launched without a process group.
constexpr auto kernel_words = std::to_array<Spelling<std::string_view>>({
    {"ep::internode", "deepep"},  // And internode_ll.
    {"ep::intranode", "deepep"},
    {"ep::legacy::internode", "deepep"},
    {"ep::legacy::intranode", "deepep"},
    {"elastic::dispatch_impl", "deepep"},  // Its epilogues only copy.
    {"elastic::combine_impl", "deepep"},
    {"elastic::hybrid_", "deepep"},
    {"allreduce_fusion_kernel", "trtllm"},  // FlashInfer has these too.
    {"ShotAllReduceKernel", "trtllm"},
    {"quickreduce::", "quickreduce"},
    {"all_reduce_one_shot_", "sglang"},
    {"all_reduce_two_shot_", "sglang"},
    {"userbuffers_fp", "userbuffers"},
    {"kuserbuffers_push", "userbuffers"},
    {"kuserbuffers_pull", "userbuffers"},
    {"barrier_on_stream_kernel", "nvshmem"},
    {"nvshmem_extension::allToAll", "nvshmem"},
    {"cross_device_reduce_", "vllm"},
    {"multimem_all_", "symm"},
    {"multimem_one_shot_", "symm"},
    {"multimem_broadcast", "symm"},
    {"one_shot_all_reduce", "symm"},
    {"two_shot_all_reduce", "symm"},
    {"symmetric_memory::barrier", "symm"},
});

constexpr auto range_prefixes = std::to_array<Spelling<Role>>({{"gloo:", Role::communicates},
                                                               {"mpi:", Role::communicates},
                                                               {"ucc:", Role::communicates},
                                                               {"nccl:", Role::encloses_launch},
                                                               {"xccl::", Role::precedes_launch},
                                                               {"xccl:", Role::encloses_launch}});
/// These only manage the library.
constexpr std::array nccl_housekeeping{"ncclComm", "ncclGroup", "ncclMem", "ncclGet", "ncclRedOp"};
constexpr std::array communication_operators{
    "c10d::", "_c10d_functional::", "c10d_functional::", "record_param_comms"};

constexpr auto runtime_calls = std::to_array<Spelling<Category>>({{"Synchronize", Category::synchronisation},
                                                                  {"QueueFinish", Category::synchronisation},
                                                                  {"Malloc", Category::allocation},
                                                                  {"Alloc", Category::allocation},
                                                                  {"Free", Category::allocation}});
constexpr std::array kernel_launches{"LaunchKernel", "LaunchCooperativeKernel", "KernelLaunch",
                                     "GraphLaunch"};

constexpr auto element_sizes = std::to_array<Spelling<double>>({
    {"complexdouble", 16},
    {"complex<double", 16},
    {"complexhalf", 4},
    {"complex<c10::half", 4},
    {"complex", 8},
    {"float4", 1},
    {"float8", 1},
    {"int4x2", 1},
    {"int2x4", 1},
    {"bits1x8", 1},
    {"bits2x4", 1},
    {"bits4x2", 1},
    {"128", 16},
    {"64", 8},
    {"32", 4},
    {"16", 2},
    {"8", 1},
    {"half", 2},
    {"short", 2},
    {"float", 4},
    {"double", 8},
    {"long", 8},
    {"char", 1},
    {"byte", 1},
    {"bool", 1},
    {"int", 4},
});

bool contains(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

bool starts_with_any(std::string_view text, const auto& prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

template <class Meaning, size_t count>
std::optional<Meaning> first_contained(const std::array<Spelling<Meaning>, count>& table,
                                       std::string_view name) {
  for (const auto& [word, meaning] : table) {
    if (contains(name, word)) return meaning;
  }
  return std::nullopt;
}

}  // namespace

MessageKind message_kind(std::string_view call) {
  std::string letters = lower_case(call);
  std::erase(letters, '_');
  return first_contained(message_kinds, letters).value_or(other);
}

std::string call_name(std::string_view library, std::string_view name) {
  std::string call = lower_case(between(name, library, "").value_or(name));
  call.resize(std::min(call.size(), call.find_first_of(" ,")));
  std::erase_if(call, [](char letter) { return letter == '_' || letter == ':'; });
  return fmt::format("{}_{}", library, between(call, "", "base").value_or(call));
}

std::string_view kernel_type(std::string_view name) {
  name = between(name, "void ", "").value_or(name);
  size_t end = name.find_first_of("<(");
  while (end != std::string_view::npos && name.substr(end).starts_with("(anonymous"))
    end = name.find_first_of("<(", end + 1);
  return name.substr(0, end);
}

std::optional<CommunicationKernel> communication_kernel(std::string_view name) {
  const std::string_view type = kernel_type(name);
  for (const auto& [prefix, library] : kernel_prefixes) {
    if (!type.starts_with(prefix)) continue;
    const std::string_view rest = type.substr(type.find('_') + 1);
    return CommunicationKernel{library, rest.substr(0, rest.find('_')), true};
  }
  const auto library = first_contained(kernel_words, type);
  if (!library) return std::nullopt;
  return CommunicationKernel{*library, type.substr(type.rfind(':') + 1), false};
}

bool is_copy_kernel(std::string_view name) { return name.starts_with("dma_"); }

std::optional<CommunicationRange> communication_range(std::string_view name) {
  for (const auto& [prefix, role] : range_prefixes) {
    if (name.starts_with(prefix)) return CommunicationRange{prefix.substr(0, prefix.find(':')), role};
  }
  if (!name.starts_with("nccl") || starts_with_any(name, nccl_housekeeping)) return std::nullopt;
  return CommunicationRange{"nccl", Role::precedes_launch};
}

bool is_range_among_operators(std::string_view name) {
  return !name.starts_with("aten::") &&
         (name.starts_with("ProfilerStep#") || name.starts_with("enumerate(") ||
          name.starts_with("Optimizer.") || name.ends_with("(dynamo_timed)") || communication_range(name));
}

bool is_communication_operator(std::string_view name) {
  return starts_with_any(name, communication_operators);
}

EventCall event_call(std::string_view name) {
  if (name.find("StreamWaitEvent") != std::string_view::npos) return EventCall::wait;
  return name.find("EventRecord") != std::string_view::npos ? EventCall::record : EventCall::none;
}

Category runtime_call_category(std::string_view name) {
  return first_contained(runtime_calls, name).value_or(Category::launch);
}

bool is_optimiser(std::string_view name) {
  static constexpr std::array words{
      "adam",      "sgd",     "optimizer", "applymomentum",      "applylamb",
      "lambstage", "rmsprop", "adagrad",   "multi_tensor_apply", "_foreach_add"};
  const std::string letters = lower_case(name);
  // A Hadamard transform has the first word in it.
  return !contains(letters, "hadamard") &&
         std::any_of(words.begin(), words.end(), [&](const char* word) { return contains(letters, word); });
}

bool launches_kernel(std::string_view name) {
  return std::any_of(kernel_launches.begin(), kernel_launches.end(),
                     [&](const char* word) { return contains(name, word); });
}

double element_bytes(std::string_view type) {
  return first_contained(element_sizes, lower_case(type)).value_or(unknown);
}

std::optional<std::string_view> module_named(std::string_view frame) {
  const auto name = between(frame, "nn.Module: ", "");
  if (!name) return std::nullopt;
  const size_t last = name->rfind('_');
  return last != std::string_view::npos && all_digits(name->substr(last + 1)) ? name->substr(0, last) : name;
}

}  // namespace rankfold::vocabulary
