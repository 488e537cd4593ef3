#include "compiler/types/kernel_call.h"

#include <algorithm>

#include "compiler/tir/kernel.h"

namespace relay::compiler::types {
namespace {

/// An axis of a buffer, in the kernel's sizes, and its length at this call.
struct Equation {
  Dim declared;
  Dim actual;
};

void add_equations(const Kernel& kernel, std::span<const Buffer> buffers, const std::vector<Type>& types,
                   std::string_view source, std::vector<Equation>& equations) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    const auto* tensor = types[i].as<TensorType>();
    if (!tensor || tensor->dtype != buffer.dtype || tensor->shape.size() != buffer.shape.size()) {
      fail("@{} declares {} as {}, but {} is {}", kernel.name, buffer.name,
           to_string(TensorType{buffer.dtype, buffer.shape}), source, to_string(types[i]));
    }
    for (size_t axis = 0; axis < buffer.shape.size(); ++axis) {
      if (!tensor->shape[axis].is_any()) equations.push_back({buffer.shape[axis], tensor->shape[axis]});
    }
  }
}

/// The sizes of one call, `?` where not known yet.
struct Sizes {
  const std::vector<Dim>& symbols;
  std::vector<Dim> values;

  Dim& operator[](const Dim& symbol) { return values[std::ranges::find(symbols, symbol) - symbols.begin()]; }

  Dim in_caller(const Dim& dim) {
    return substitute(dim, [&](const Dim& symbol) { return std::optional((*this)[symbol]); });
  }

  /// Solves an equation that is linear in its one unknown. The call's checks catch a remainder.
  bool solve(const Equation& equation, bool only_plain) {
    if (only_plain && !equation.declared.is_symbol()) return false;
    std::vector<Dim> unknowns;
    collect_symbols(equation.declared, unknowns);
    std::erase_if(unknowns, [&](const Dim& symbol) { return !(*this)[symbol].is_any(); });
    if (unknowns.size() != 1) return false;
    const std::optional<Dim> stride = stride_of(equation.declared, unknowns[0]);
    if (!stride) return false;
    const Dim offset = substitute(equation.declared, unknowns[0], 0);
    (*this)[unknowns[0]] = floor_div(equation.actual - in_caller(offset), in_caller(*stride));
    return true;
  }

  void solve_all(const std::vector<Equation>& equations) {
    for (const Equation& equation : equations) solve(equation, true);
    while (std::ranges::any_of(equations, [&](const Equation& equation) { return solve(equation, false); })) {
    }
  }
};

[[noreturn]] void fail_to_infer(const Kernel& kernel, const Dim& size) {
  for (const Buffer& output : kernel.outputs()) {
    if (std::ranges::none_of(output.shape, [&](const Dim& length) { return depends_on(length, size); }))
      continue;
    fail(
        "cannot infer the size {0} of @{1}'s output {2}: {3}\nno input fixes it: give an out_type, or "
        "{0}=...",
        to_string(size), kernel.name, output.name, to_string(TensorType{output.dtype, output.shape}));
  }
  fail("cannot infer the size {0} of @{1}\nno buffer fixes it: give it as {0}=...", to_string(size),
       kernel.name);
}

std::vector<Type> output_types(const Kernel& kernel, const Type& out_type) {
  const auto* tuple = out_type.as<TupleType>();
  const size_t count = kernel.outputs().size();
  if (count == 1) return {out_type};
  if (tuple && tuple->fields.size() == count) return tuple->fields;
  fail("@{} gives a tuple of {} outputs, but out_type is {}", kernel.name, count, to_string(out_type));
}

}  // namespace

Value call_kernel(Builder& builder, const node::CallTir& call, const Values& inputs) {
  const Kernel& kernel = *call.kernel;
  if (std::ssize(inputs) != kernel.input_count) {
    fail("@{} takes {} input{}, but is given {}", kernel.name, kernel.input_count,
         kernel.input_count == 1 ? "" : "s", inputs.size());
  }
  std::vector<Type> input_types;
  for (const Value input : inputs) input_types.push_back(builder.type(input));
  std::vector<Equation> equations;
  add_equations(kernel, kernel.inputs(), input_types, "its argument", equations);
  Sizes sizes{kernel.sizes, call.sizes};
  sizes.solve_all(equations);
  if (call.out_type) {
    add_equations(kernel, kernel.outputs(), output_types(kernel, call.out_type), "its out_type", equations);
    sizes.solve_all(equations);
  }
  for (const Dim& symbol : kernel.sizes) {
    if (sizes[symbol].is_any()) fail_to_infer(kernel, symbol);
  }
  const Value result = builder.call_tir(call.kernel, inputs, std::move(sizes.values));
  if (!call.out_type) return result;
  if (!compatible(builder.type(result), call.out_type)) {
    fail("@{} gives {} for these inputs, but out_type is {}", kernel.name, to_string(builder.type(result)),
         to_string(call.out_type));
  }
  return builder.refine(result, call.out_type, fmt::format("the output of @{}", kernel.name));
}

}  // namespace relay::compiler::types
