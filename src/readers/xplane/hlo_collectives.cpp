#include "readers/xplane/hlo_collectives.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "model/limits.hpp"
#include "readers/xplane/protobuf.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"

namespace rankfold::xplane {
namespace {

using Ids = std::vector<int64_t>;

/// Of a ShapeProto. The sizes are by PrimitiveType.
double bytes_of(std::string_view shape, bool may_be_tuple = true) {
  static constexpr std::array<double, 21> element_bytes{unknown, 1, 1, 2,       4, 8, 1, 2,  4, 8, 2,
                                                        4,       8, 0, unknown, 8, 2, 0, 16, 1, 1};
  const auto type = static_cast<size_t>(field_in(shape, 2).integer);
  double size = type < element_bytes.size() ? element_bytes.at(type) : unknown;
  for (const int64_t length : integers_in(shape, 3)) size *= static_cast<double>(length);
  for (const std::string_view part : messages_in(shape, 4))
    size += may_be_tuple ? bytes_of(part, false) : unknown;
  return size;
}

/// 0, 1, 2, ... in an array of some shape, which is transposed and then cut into groups.
std::vector<Ids> iota_groups(std::string_view list) {
  const int64_t group_size = field_in(list, 2).integer;
  const Ids lengths = integers_in(list, 3);
  const Ids order = integers_in(list, 4);
  Ids strides(lengths.size());
  int64_t count = 1;
  for (size_t axis = lengths.size(); axis-- > 0; count *= lengths[axis]) {
    if (lengths[axis] < 1 || lengths[axis] > limits::world_size / count) return {};
    strides[axis] = count;
  }
  Ids axes(lengths.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (group_size < 1 || count % group_size != 0 ||
      !std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()))
    return {};
  std::vector<Ids> groups(count / group_size);
  for (int64_t place = 0; place < count; ++place) {
    int64_t id = 0;
    int64_t rest = place;
    for (auto axis = order.rbegin(); axis != order.rend(); rest /= lengths[*axis++])
      id += rest % lengths[*axis] * strides[*axis];
    groups[place / group_size].push_back(id);
  }
  return groups;
}

/// Devices that differ only along some axes of a mesh, or along parts of axes.
std::vector<Ids> mesh_groups(std::string_view list) {
  const std::string_view mesh = field_in(list, 1).bytes;
  const std::vector<std::string_view> axes = messages_in(mesh, 1);
  Ids spans(axes.size() + 1, 1);  // The number of devices in an axis and all after it.
  for (size_t axis = axes.size(); axis-- > 0;) {
    const int64_t length = field_in(axes[axis], 2).integer;
    if (length < 1 || length > limits::world_size / spans[axis + 1]) return {};
    spans[axis] = length * spans[axis + 1];
  }
  Ids firsts(spans.front());  // For each place, that of its group's first.
  std::iota(firsts.begin(), firsts.end(), 0);
  for (const std::string_view reference : messages_in(list, 2)) {
    const auto axis = static_cast<size_t>(field_in(reference, 1).integer);
    if (axis >= axes.size()) return {};
    const Field part = field_in(reference, 2);
    const int64_t before = part.number == 0 ? 1 : field_in(part.bytes, 1).integer;
    const int64_t length = part.number == 0 ? spans[axis] / spans[axis + 1] : field_in(part.bytes, 2).integer;
    const int64_t stride = before < 1 || length < 1 ? 0 : spans[axis] / before / length;
    if (stride == 0) return {};
    for (int64_t& first : firsts) first -= first / stride % length * stride;
  }
  const Ids ids = integers_in(mesh, 2);
  std::map<int64_t, Ids> by_first;
  for (int64_t place = 0; place < spans.front(); ++place)
    by_first[firsts[place]].push_back(place < std::ssize(ids) ? ids[place] : place);
  std::vector<Ids> groups;
  groups.reserve(by_first.size());
  for (auto& [first, group] : by_first) groups.push_back(std::move(group));
  return groups;
}

/// Versions of XLA state them in five places. A list that is there and empty means all devices.
std::vector<Ids> groups_of(std::string_view instruction, int32_t device_count) {
  constexpr uint32_t replica_groups = 49;
  constexpr uint32_t device_list = 87;
  constexpr uint32_t iota_list = 92;
  constexpr uint32_t mesh_list = 93;
  if (const Field mesh = field_in(instruction, mesh_list); mesh.number != 0) return mesh_groups(mesh.bytes);
  const Field list = field_in(instruction, device_list);
  for (const Field& iota : {field_in(instruction, iota_list), field_in(list.bytes, 2)}) {
    if (iota.number != 0) return iota_groups(iota.bytes);
  }
  std::vector<std::string_view> stated = messages_in(instruction, replica_groups);
  append(stated, messages_in(list.bytes, 1));
  std::vector<Ids> groups;
  groups.reserve(stated.size());
  for (const std::string_view group : stated) groups.push_back(integers_in(group, 1));
  if (!groups.empty() || list.number == 0) return groups;
  Ids& all = groups.emplace_back(device_count);
  std::iota(all.begin(), all.end(), 0);
  return groups;
}

/// For each of a module's own numbers, its device's place among the sorted ids.
std::vector<Rank> ranks_by_number(std::string_view assignment) {
  const auto partitions = messages_in(assignment, 3);
  Ids devices;
  for (const std::string_view partition : partitions) append(devices, integers_in(partition, 1));
  Ids sorted = devices;
  sort_items(sorted);
  std::vector<Rank> ranks;
  for (const int64_t device : devices)
    ranks.push_back(
        static_cast<Rank>(std::lower_bound(sorted.begin(), sorted.end(), device) - sorted.begin()));
  return ranks;
}

}  // namespace

Instruction::Instruction(std::string_view text) : name(text), opcode(text.substr(0, text.find('.'))) {
  const size_t equals = text.find(" = ");
  if (!text.starts_with('%') || equals == std::string_view::npos) return;
  name = opcode = text.substr(1, equals - 1);
  // A shape has parentheses too, but none after a word in lower case.
  for (size_t blank = equals + 2; blank != std::string_view::npos; blank = text.find(' ', blank + 1)) {
    const size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", blank + 1);
    if (end == blank + 1 || end == std::string_view::npos || text[end] != '(') continue;
    opcode = text.substr(blank + 1, end - blank - 1);
    break;
  }
  // These only wrap what their names tell.
  if (opcode == "fusion" || opcode.starts_with("async-")) opcode = name.substr(0, name.find('.'));
}

MessageKind collective_kind(std::string_view opcode) {
  using enum MessageKind;
  static constexpr auto kinds =
      std::to_array<std::pair<std::string_view, MessageKind>>({{"all-reduce", all_reduce},
                                                               {"all-gather", all_gather},
                                                               {"reduce-scatter", reduce_scatter},
                                                               {"all-to-all", all_to_all},
                                                               {"ragged-all-to-all", uneven_all_to_all},
                                                               {"collective-broadcast", broadcast},
                                                               {"collective-permute", send_receive}});
  for (const auto& [start, kind] : kinds) {
    if (opcode.starts_with(start)) return kind;
  }
  return other;
}

Module::Module(std::string_view hlo_proto) {
  constexpr uint32_t device_assignment = 15;
  const std::string_view module = field_in(hlo_proto, 1).bytes;
  name = field_in(module, 1).bytes;
  const std::vector<Rank> ranks = ranks_by_number(field_in(module, device_assignment).bytes);
  device_count = static_cast<int32_t>(std::min<size_t>(ranks.size(), limits::world_size));
  for (const std::string_view computation : messages_in(module, 3)) {
    for (const std::string_view instruction : messages_in(computation, 2)) {
      const std::string_view opcode = field_in(instruction, 2).bytes;
      if (collective_kind(opcode) == MessageKind::other) continue;
      Collective& collective = collectives[field_in(instruction, 1).bytes] = {collective_kind(opcode)};
      for (const Ids& ids : groups_of(instruction, device_count)) {
        std::vector<Rank> members;
        for (const int64_t id : ids) {
          if (id >= 0 && id < limits::world_size)
            members.push_back(id < std::ssize(ranks) ? ranks[id] : static_cast<Rank>(id));
        }
        if (!members.empty()) collective.groups.emplace_back(std::move(members));
      }
      // The shape is the result's, and a message's size is its input's. Other starts list both.
      const double members = collective.groups.empty() ? unknown : collective.groups.front().size();
      const double factor = opcode == "all-gather"                                        ? 1 / members
                            : opcode == "reduce-scatter"                                  ? members
                            : opcode == "all-reduce-start" || !opcode.ends_with("-start") ? 1
                                                                                          : unknown;
      collective.size_bytes = factor * bytes_of(field_in(instruction, 3).bytes);
    }
  }
}

}  // namespace rankfold::xplane
