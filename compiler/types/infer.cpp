#include "compiler/types/infer.h"

#include <algorithm>

#include "compiler/types/instances.h"
#include "compiler/types/unused_types.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

using types::SizeMap;
using types::Template;

void fix_size(SizeMap& sizes, const Dim& symbol, const Dim& value) {
  const Dim& fixed = sizes.emplace(symbol, value).first->second;
  if (fixed != value) {
    fail("the size {} is given as both {} and {}", to_string(symbol), to_string(fixed), to_string(value));
  }
}

void set_shape(Template& main, const std::string& name, const Shape& shape, SizeMap& sizes) {
  const auto name_of = [&](const Parameter& parameter) {
    return main.function->values[parameter.value.id].name;
  };
  const auto parameter = std::ranges::find(main.parameters, name, name_of);
  if (parameter == main.parameters.end()) {
    fail("--input-shapes names {}, but @main has no such parameter; it has: {}", name,
         main.parameters.empty() ? "none" : comma_separated(main.parameters, name_of));
  }
  const auto* declared = parameter->type.as<TensorType>();
  if (!declared || declared->shape.size() != shape.size()) {
    fail("--input-shapes gives {} the shape {}, but @main declares it {}", name, to_string(shape),
         parameter->type ? "as " + to_string(parameter->type) : "without a type");
  }
  TensorType changed = *declared;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim given = shape[axis].is_constant() ? shape[axis] : Dim::any();
    Dim& length = changed.shape[axis];
    // The declared result is that of the declared inputs.
    if (length.is_constant() && length != given) main.result_type = {};
    if (length.is_symbol() && given.is_constant()) fix_size(sizes, length, given);
    if (length.is_constant() || given.is_constant()) length = given;
  }
  parameter->type = std::move(changed);
}

/// Returns the named sizes that the options fix.
SizeMap apply_options(Template& main, const InferOptions& options) {
  std::vector<Dim> symbols;
  if (!options.dims.empty()) {
    for (const Parameter& parameter : main.parameters) {
      if (parameter.type) collect_symbols(parameter.type, symbols);
    }
  }
  SizeMap sizes;
  for (const auto& [name, value] : options.dims) {
    const auto has_name = [&wanted = name](const Dim& symbol) { return symbol.atom()->name == wanted; };
    if (std::ranges::none_of(symbols, has_name)) {
      fail("--dim names {}, but the parameters of @main name {}", name,
           symbols.empty() ? "no sizes" : "only " + to_string(symbols));
    }
    for (const Dim& symbol : symbols) {
      if (has_name(symbol)) fix_size(sizes, symbol, value);
    }
  }
  for (const auto& [name, shape] : options.input_shapes) set_shape(main, name, shape, sizes);
  return sizes;
}

}  // namespace

Module infer_types(const Module& parsed, const InferOptions& options) {
  if (!parsed.find_function("main") && !(options.input_shapes.empty() && options.dims.empty())) {
    fail("--input-shapes and --dim apply to @main, but there is none");
  }
  types::Instances instances(parsed);
  for (FunctionId id = 0; id < std::ssize(parsed.functions); ++id) {
    Template& function = instances.global(id);
    if (!function.instances.empty()) continue;
    if (parsed.functions[id].name == "main") {
      SizeMap sizes = apply_options(function, options);
      instances.add_root(id).sizes = std::move(sizes);
    } else if (parsed.functions[id].exported && !function.is_generic()) {
      instances.add_root(id);
    }
  }
  Module typed = std::move(instances).solve();
  types::drop_unused_types(typed);
  return typed;
}

}  // namespace relay::compiler
