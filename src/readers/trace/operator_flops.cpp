#include "readers/trace/operator_flops.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "input/json.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

using Shape = std::vector<double>;

/// An operator's inputs. Whatever is absent is unknown, and so is a count that needs it.
struct Arguments {
  std::vector<Shape> shapes;
  std::vector<std::string> values;

  /// A negative `axis` counts from the end.
  [[nodiscard]] double size(size_t input, int axis) const {
    const auto count = input < shapes.size() ? std::ssize(shapes[input]) : 0;
    const auto place = axis < 0 ? count + axis : axis;
    return place >= 0 && place < count ? shapes[input][place] : unknown;
  }
  [[nodiscard]] double elements(size_t input) const {
    return input < shapes.size() && !shapes[input].empty()
               ? std::accumulate(shapes[input].begin(), shapes[input].end(), 1.0, std::multiplies())
               : unknown;
  }
  /// Of a list such as "[1, 1]" or "[True, False]". One item stands for all.
  [[nodiscard]] double item(size_t input, size_t index = 0) const {
    const std::string_view text = input < values.size() ? std::string_view(values[input]) : "";
    const auto items = split(between(text, "[", "]").value_or(text), ',');
    const std::string_view word = items.size() == 1 ? items[0] : index < items.size() ? items[index] : "";
    return trimmed(word) == "True"    ? 1
           : trimmed(word) == "False" ? 0
                                      : parse_real(trimmed(word)).value_or(unknown);
  }
};

template <size_t left>
double product_flops(const Arguments& in) {
  return 2 * in.elements(left) * in.size(left + 1, -1);
}

/// The inputs are the image, the weights, the bias, stride, padding, dilation and whether it is transposed.
double convolution_flops(const Arguments& in) {
  double places = in.size(0, 0);
  for (int axis = 2; !in.shapes.empty() && axis < std::ssize(in.shapes[0]); ++axis) {
    const auto index = static_cast<size_t>(axis - 2);
    const double reach =
        in.size(0, axis) + 2 * in.item(4, index) - in.item(5, index) * (in.size(1, axis) - 1) - 1;
    places *= in.item(6) == 1 ? in.size(0, axis) : std::floor(reach / in.item(3, index)) + 1;
  }
  return 2 * places * in.elements(1);
}

/// The gradient, the image and the weights come first; the last input says which gradients are wanted.
double convolution_backward_flops(const Arguments& in) {
  const size_t swept = in.item(7) == 1 ? 1 : 0;
  return 2 * in.elements(swept) / in.size(swept, 1) * in.elements(2) * (in.item(10, 0) + in.item(10, 1));
}

/// Queries, keys and values are batch x heads x length x width. A causal mask saves work that is not counted.
template <size_t query, int key_uses, int value_uses>
double attention_flops(const Arguments& in) {
  const double width = in.size(query, -1);
  return 2 * in.elements(query) / width * in.size(query + 1, -2) *
         (key_uses * width + value_uses * in.size(query + 2, -1));
}

/// The same for batch x length x heads x width.
template <size_t query, int uses>
double flash_flops(const Arguments& in) {
  return 2 * uses * in.elements(query) * in.size(query + 1, -3) * (is_known(in.size(query, 3)) ? 1 : unknown);
}

/// Packed sequences, which have offsets, come as a batch of one.
template <size_t query, int uses, size_t offsets>
double efficient_flops(const Arguments& in) {
  return is_known(in.size(offsets, 0)) ? unknown : flash_flops<query, uses>(in);
}

/// One product for each expert. An input of two axes holds all experts' parts along one of them.
double grouped_product_flops(const Arguments& in) {
  const bool are_both_stacked = is_known(in.size(0, 2)) && is_known(in.size(1, 2));
  return 2 * (are_both_stacked ? in.size(0, 0) : 1) * in.size(0, -2) * in.size(0, -1) * in.size(1, -1);
}

/// For work that the profile does not describe, such as the lengths of packed sequences.
double unknown_flops(const Arguments& /*in*/) { return unknown; }

using Formula = double (*)(const Arguments&);

Formula formula_of(std::string_view name) {
  static constexpr auto formulas = std::to_array<std::pair<std::string_view, Formula>>({
      {"aten::mm", product_flops<0>},
      {"aten::addmm", product_flops<1>},
      {"aten::bmm", product_flops<0>},
      {"aten::baddbmm", product_flops<1>},
      {"aten::_addmm_activation", product_flops<1>},
      {"aten::_scaled_mm", product_flops<0>},
      {"aten::_scaled_mm_v2", product_flops<0>},
      {"aten::_efficient_attention_forward", efficient_flops<0, 2, 4>},
      {"aten::_efficient_attention_backward", efficient_flops<1, 5, 6>},
      {"aten::_int_mm", product_flops<0>},
      {"aten::_grouped_mm", grouped_product_flops},
      {"aten::_scaled_grouped_mm", grouped_product_flops},
      {"aten::convolution", convolution_flops},
      {"aten::cudnn_convolution_backward", unknown_flops},
      {"aten::_flash_attention_forward", flash_flops<0, 2>},
      {"aten::_flash_attention_backward", flash_flops<1, 5>},
      {"flash_attn::_flash_attn_varlen_forward", unknown_flops},
      {"flash_attn::_flash_attn_varlen_backward", unknown_flops},
      {"aten::convolution_backward", convolution_backward_flops},
      {"flash_attn::_flash_attn_forward", flash_flops<0, 2>},
      {"flash_attn::_flash_attn_backward", flash_flops<1, 5>},
  });
  for (const auto& [known, formula] : formulas) {
    if (short_text::equal(name, known)) return formula;
  }
  // The flash, efficient, cuDNN and CPU kernels. The `math` one is made of products, which count themselves.
  if (!name.starts_with("aten::_scaled_dot_product_") || name.find("_math") != std::string_view::npos)
    return nullptr;
  return name.ends_with("_backward") ? attention_flops<1, 3, 2> : attention_flops<0, 1, 1>;
}

void for_each_item(std::string_view list, FunctionRef<void(Json&)> visit) {
  if (!list.empty()) parse_json(list, [&](Json& root) { root.for_each_element(visit); });
}

std::vector<Shape> shapes_in(std::string_view list) {
  std::vector<Shape> shapes;
  for_each_item(list, [&](Json& input) {
    Shape& shape = shapes.emplace_back();
    if (input.is_array())
      input.for_each_element([&](Json& size) { shape.push_back(parse_real(size.text()).value_or(unknown)); });
  });
  return shapes;
}

/// Its inputs are the table, and the tokens by request and place.
void add_embedding(const Span& call, std::string_view shapes, EventLog& log) {
  try {
    const Arguments in{shapes_in(shapes)};
    if (!is_known(in.size(1, 2))) log.served.add_embedding(call, in.size(0, 0), in.size(1, 0), in.size(1, 1));
  } catch (const InputError&) {
    log.bad.add("an operator's shapes", shapes, "so its phase is unknown");
  }
}

CountedCall count_call(std::string_view name, const FlopCounter::Inputs& inputs, Symbols& symbols) {
  Arguments arguments;
  CountedCall call;
  try {
    arguments.shapes = shapes_in(inputs.shapes);
    for_each_item(inputs.values, [&](Json& value) { arguments.values.emplace_back(value.text()); });
    for_each_item(inputs.types, [&](Json& type) {
      if (call.data_type == no_symbol) call.data_type = symbols.intern(type.text());
    });
    std::string shapes;
    for (const Shape& shape : arguments.shapes) {
      if (!shape.empty()) shapes += fmt::format("{}{}", shapes.empty() ? "" : ";", fmt::join(shape, ","));
    }
    call.shapes = symbols.intern(shapes);
    const double flops = formula_of(name)(arguments);
    call.flops = flops >= 0 && std::isfinite(flops) ? flops : unknown;
  } catch (const InputError&) {
    call.flops = unknown;  // No table of the merge depends on it.
  }
  return call;
}

}  // namespace

bool FlopCounter::can_count(std::string_view operator_name) { return formula_of(operator_name) != nullptr; }

void FlopCounter::add(const Span& call, const Inputs& inputs, Symbols& symbols, EventLog& log) {
  const std::string_view name = symbols[call.name].value_or("");
  if (name == embedding) return add_embedding(call, inputs.shapes, log);
  if (inputs.shapes.empty() || !log.wants(Stream::counted_calls) || !can_count(name) ||
      !is_sound_span(call.start_ns, call.end_ns))
    return;
  const auto [entry, is_new] =
      known_.try_emplace(key_.assign(name).append(inputs.shapes).append(inputs.types).append(inputs.values));
  if (is_new) entry->second = count_call(name, inputs, symbols);
  static_cast<Span&>(entry->second) = call;
  if (entry->second.flops != 0) log.flops.add(entry->second);
}

}  // namespace rankfold
