#include "tools/cli/common/json_tensor.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "runtime/error.h"
#include "runtime/tensor_file.h"
#include "vm/elements.h"

namespace relay {
namespace {

/// JSON has no infinities or NaN, so they are strings.
std::optional<double> named_float(std::string_view text) {
  std::string name(text);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name == "nan") return NAN;
  if (name == "inf" || name == "infinity") return INFINITY;
  if (name == "-inf" || name == "-infinity") return -INFINITY;
  return std::nullopt;
}

std::optional<double> as_double(const JsonValue& json) {
  if (const auto* value = json.get_if<double>()) return *value;
  if (const auto* value = json.get_if<int64_t>()) return static_cast<double>(*value);
  if (const auto* value = json.get_if<uint64_t>()) return static_cast<double>(*value);
  if (const auto* text = json.get_if<std::string_view>()) return named_float(*text);
  return std::nullopt;
}

/// The bits of `json` as an element of an integer or bool type, if it is exactly one.
std::optional<uint64_t> as_integer(const JsonValue& json, DType dtype) {
  const int value_bits = dtype == DType::Bool ? 1 : (8 * size_of(dtype)) - (is_signed(dtype) ? 1 : 0);
  const uint64_t largest = ~uint64_t{0} >> (64 - value_bits);
  if (const auto* flag = json.get_if<bool>(); flag != nullptr && dtype == DType::Bool) return *flag ? 1 : 0;
  if (const auto* value = json.get_if<uint64_t>())
    return *value <= largest ? std::optional(*value) : std::nullopt;

  int64_t value = 0;
  // From 2^53 on, a number written as a float may already have been rounded.
  if (const auto* real = json.get_if<double>();
      real != nullptr && std::abs(*real) < 0x1p53 && std::trunc(*real) == *real) {
    value = static_cast<int64_t>(*real);
  } else if (json.is<int64_t>()) {
    value = json.integer();
  } else {
    return std::nullopt;
  }
  const auto bits = static_cast<uint64_t>(value);
  const bool fits = value >= 0 ? bits <= largest : is_signed(dtype) && ~bits <= largest;
  return fits ? std::optional(bits) : std::nullopt;
}

void store(const JsonValue& json, const NDArray& tensor, int64_t index) {
  if (!is_float(tensor.dtype())) {
    if (const std::optional<uint64_t> bits = as_integer(json, tensor.dtype())) {
      return set_integer_element(tensor, index, *bits);
    }
  } else if (const std::optional<double> value = as_double(json)) {
    set_float_element(tensor, index, *value);
    if (std::isinf(*value) == std::isinf(element_as_double(tensor, index))) return;
  }
  fail("{} is not a value of type {}", json.describe(), to_string(tensor.dtype()));
}

/// The shape of nested lists, and their innermost items in order.
struct Nest {
  std::vector<int64_t> shape;
  std::vector<const JsonValue*> items;
};

Nest unnest(const JsonValue& json) {
  Nest nest{{}, {&json}};
  while (!nest.items.empty() && nest.items.front()->is<JsonValue::List>()) {
    if (nest.shape.size() == kMaxFileRank) fail("a tensor's lists may nest at most {} deep", kMaxFileRank);
    const JsonValue& first = *nest.items.front();
    std::vector<const JsonValue*> inner;
    for (const JsonValue* row : nest.items) {
      if (!row->is<JsonValue::List>() || row->list().size() != first.list().size()) {
        fail("a tensor's rows must be alike, but one is {} and another is {}", first.describe(),
             row->describe());
      }
      for (const JsonValue& item : row->list()) inner.push_back(&item);
    }
    nest.shape.push_back(std::ssize(first.list()));
    nest.items = std::move(inner);
  }
  return nest;
}

NDArray to_tensor(const Nest& nest, DType dtype) {
  NDArray tensor = NDArray::empty(dtype, nest.shape);
  for (int64_t i = 0; i < tensor.size(); ++i) store(*nest.items[i], tensor, i);
  return tensor;
}

NDArray described_tensor(const JsonValue& json) {
  const std::string_view name = json.at("dtype").string();
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail("\"{}\" is not an element type, such as \"float32\" or \"int64\"", name);
  std::vector<int64_t> shape;
  for (const JsonValue& extent : json.at("shape").list()) shape.push_back(extent.integer());
  if (shape.size() > kMaxFileRank) fail("a tensor may have at most {} dimensions", kMaxFileRank);

  Nest data = unnest(json.at("data"));
  const bool flat = data.shape.size() <= 1 || data.items.empty();
  if (flat ? element_count(shape) != std::ssize(data.items) : data.shape != shape) {
    fail("\"shape\" is {}, but \"data\" has the shape {}", format_shape(shape), format_shape(data.shape));
  }
  data.shape = std::move(shape);
  return to_tensor(data, *dtype);
}

}  // namespace

NDArray tensor_from_json(const JsonValue& json, const ValueType& declared) {
  if (json.is<JsonValue::Object>()) return described_tensor(json);
  Nest nest = unnest(json);
  // An empty list says nothing of the axes inside it.
  while (nest.items.empty() && !declared.has_open_rank && nest.shape.size() < declared.shape.size()) {
    nest.shape.push_back(std::max<int64_t>(declared.shape[nest.shape.size()].size, 0));
  }
  return to_tensor(nest, declared.dtype);
}

}  // namespace relay
