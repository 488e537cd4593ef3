#include "compiler/onnx/converter.h"

#include <algorithm>

#include "compiler/onnx/sizes.h"
#include "compiler/onnx/unread_parts.h"
#include "runtime/wording.h"

namespace relay::compiler::onnx {
namespace {

template <typename T>
const T& get(const NodeCall& call, std::string_view name, std::string_view expected) {
  const auto entry = call.attributes.find(name);
  if (entry == call.attributes.end()) fail("the attribute '{}' is missing", name);
  if (call.read) call.read->attributes.insert(entry->first);
  const T* value = std::get_if<T>(entry->second);
  if (!value) fail("the attribute '{}' must be {}", name, expected);
  return *value;
}

Converters all_converters() {
  Converters table;
  add_elementwise_converters(table);
  add_generator_converters(table);
  add_shape_converters(table);
  add_indexing_converters(table);
  add_scatter_converters(table);
  add_reduction_converters(table);
  add_linear_converters(table);
  add_window_converters(table);
  add_normalization_converters(table);
  add_quantization_converters(table);
  add_microsoft_quantization_converters(table);
  add_microsoft_attention_converters(table);
  add_microsoft_block_converters(table);
  add_microsoft_fused_converters(table);
  add_packing_converters(table);
  add_attention_converters(table);
  add_recurrent_converters(table);
  add_control_converters(table);
  add_sequence_converters(table);
  add_resize_converters(table);
  add_image_converters(table);
  add_signal_converters(table);
  add_loss_converters(table);
  add_withdrawn_converters(table);
  for (auto& [op, converter] : table) converter = refusing_unread_parts(std::move(converter));
  return table;
}

}  // namespace

const Converter* find_converter(std::string_view op) {
  static const Converters table = all_converters();
  const auto entry = table.find(op);
  return entry == table.end() ? nullptr : &entry->second;
}

Var NodeCall::input(size_t index) const {
  if (!optional(index)) fail("input {} is missing", index);
  return inputs[index];
}

Var NodeCall::input(size_t index, int rank) const {
  const Var x = input(index);
  if (x.rank() != rank)
    fail_shapes("input {} must have rank {}, but its shape is {}", index, rank, to_string(x.shape()));
  return x;
}

Var NodeCall::optional(size_t index) const {
  if (index >= inputs.size()) return {};
  if (read) read->inputs.insert(index);
  return inputs[index];
}

Vars NodeCall::inputs_from(size_t first) const {
  Vars rest;
  for (size_t i = first; i < inputs.size(); ++i) rest.push_back(input(i));
  return rest;
}

int64_t NodeCall::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : get<int64_t>(*this, name, "an integer");
}

int64_t NodeCall::positive(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = integer(name, fallback);
  if (value < 1) fail("the attribute '{}' must be positive, but is {}", name, value);
  return value;
}

bool NodeCall::flag(std::string_view name, bool fallback) const {
  const int64_t value = integer(name, fallback);
  if (value != 0 && value != 1) fail("the attribute '{}' must be 0 or 1, but is {}", name, value);
  return value == 1;
}

double NodeCall::number(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : get<double>(*this, name, "a float");
}

std::string NodeCall::text(std::string_view name) const { return get<std::string>(*this, name, "a string"); }

std::string_view NodeCall::choice(std::string_view name,
                                  std::initializer_list<std::string_view> choices) const {
  const std::string given = has(name) ? text(name) : "";
  if (given.empty()) return *choices.begin();
  if (const auto* found = std::ranges::find(choices, given); found != choices.end()) return *found;
  fail("the attribute '{}' is '{}', but must be one of {}", name, given, comma_separated(choices));
}

DType NodeCall::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && integer(name, 0) == 0 ? *fallback : dtype_of(integer(name));
}

std::vector<int64_t> NodeCall::integers(std::string_view name) const {
  return get<std::vector<int64_t>>(*this, name, "a list of integers");
}

std::vector<int64_t> NodeCall::integers(std::string_view name, size_t count, int64_t fallback) const {
  std::vector<int64_t> values = has(name) ? integers(name) : std::vector<int64_t>();
  if (values.empty()) values.assign(count, fallback);
  if (values.size() != count)
    fail_shapes("the attribute '{}' must have {} values, but has {}", name, count, values.size());
  return values;
}

std::vector<double> NodeCall::numbers(std::string_view name) const {
  return has(name) ? get<std::vector<double>>(*this, name, "a list of floats") : std::vector<double>();
}

std::vector<std::string> NodeCall::texts(std::string_view name) const {
  return has(name) ? get<std::vector<std::string>>(*this, name, "a list of strings")
                   : std::vector<std::string>();
}

Var NodeCall::tensor(std::string_view name) const {
  const auto& stored = get<StoredTensor>(*this, name, "a tensor");
  dtype_of(stored.element);
  return var(b.constant(stored.value));
}

const DeclaredType& NodeCall::type(std::string_view name) const {
  return get<DeclaredType>(*this, name, "a type");
}

const Graph& NodeCall::graph(std::string_view name) const {
  return *get<std::shared_ptr<const Graph>>(*this, name, "a graph");
}

std::optional<Shape> NodeCall::dims(std::string_view name, size_t input_index) const {
  if (const Var given = optional(input_index)) return list_entries(given);
  if (has(name)) return to_shape(integers(name));
  return std::nullopt;
}

Shape NodeCall::required_dims(std::string_view name, size_t input_index) const {
  if (auto given = dims(name, input_index)) return *std::move(given);
  fail("the input '{}' is missing", name);
}

}  // namespace relay::compiler::onnx
