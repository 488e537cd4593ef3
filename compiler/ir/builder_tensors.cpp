// Builder: constants, operator calls, and the passage between tensors and sizes.

#include <algorithm>

#include "compiler/ir/builder_state.h"
#include "compiler/ir/core.h"
#include "compiler/ir/core_op.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/expand.h"
#include "compiler/ir/kernel_call.h"
#include "compiler/ir/small_tensors.h"
#include "compiler/tir/scalar.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

/// Larger operators on constants wait for the folding pass, which weighs their size.
constexpr int64_t kMaxFoldedAtOnce = 1024;

Attrs complete_attrs(const Op& op, const Attrs& given) {
  Attrs attrs = op.defaults;
  for (const auto& [name, value] : given.entries()) {
    if (attrs.find(name) == nullptr) {
      const std::string known = comma_separated(attrs.entries(), &Attrs::Entry::first);
      std::vector<std::string> names;
      for (const Attrs::Entry& entry : attrs.entries()) names.push_back(entry.first);
      fail("has no attribute {}{}\n{}", name, did_you_mean(name, names),
           known.empty() ? "it takes none" : "it takes: " + known);
    }
    attrs.set(name, value);
  }
  for (const std::string& name : op.required) {
    if (given.find(name) == nullptr) fail("needs the attribute {}", name);
  }
  return attrs;
}

void expect_input_count(const Op& op, size_t count) {
  if (std::cmp_greater_equal(count, op.min_inputs) && std::cmp_less_equal(count, op.max_inputs)) return;
  if (op.min_inputs == op.max_inputs)
    fail("takes {} input{}, but is given {}", op.min_inputs, op.min_inputs == 1 ? "" : "s", count);
  if (op.max_inputs == kVariadic) fail("takes at least {} inputs, but is given {}", op.min_inputs, count);
  fail("takes {} to {} inputs, but is given {}", op.min_inputs, op.max_inputs, count);
}

bool is_small(const Type& type) {
  if (const auto* tuple = type.as<TupleType>()) return std::ranges::all_of(tuple->fields, is_small);
  const auto shape = constant_shape(type.as<TensorType>()->shape);
  return shape && element_count(*shape) <= kMaxFoldedAtOnce;
}

/// Refuses a result that no machine could hold, and checks sizes that may be negative.
void check_result(Builder& b, const Type& type) {
  if (const auto* tuple = type.as<TupleType>()) {
    for (const Type& field : tuple->fields) check_result(b, field);
    return;
  }
  const Shape& shape = type.as<TensorType>()->shape;
  expect_possible_rank(shape.size());
  for (const Dim& dim : shape) b.require(dim >= 0, "cannot make a tensor of shape {}", shape);
  check_element_count(shape);
}

/// The result as constants, if all is small. A failure is left for the run, which may never get here.
Value fold(Builder& b, const Op& op, const Values& args, const Attrs& attrs, const Type& type) {
  // Even small weights stay levels, until the passes have seen whether their contraction runs in integers.
  if (is_op(op, CoreOp::Dequantize) && b.rank(args[0]) > 1) return {};
  std::vector<NDArray> inputs;
  for (const Value arg : args) {
    inputs.push_back(b.constant_of(arg));
    if (!inputs.back() || inputs.back().size() > kMaxFoldedAtOnce) return {};
  }
  std::vector<Dim> symbols;
  collect_symbols(attrs, symbols);
  if (!symbols.empty() || !is_small(type)) return {};
  std::vector<NDArray> outputs;
  try {
    outputs = evaluate_op(op, inputs, attrs);
  } catch (const Error&) {
    return {};
  }
  Values results;
  for (NDArray& output : outputs) results.push_back(b.constant(std::move(output)));
  return type.as<TupleType>() != nullptr ? b.tuple(std::move(results)) : results[0];
}

/// Whether a length would make each size that is built on it longer than the last.
bool is_unwieldy(const Dim& length) {
  constexpr size_t kMaxParts = 8;
  return length.is_intricate() || length.terms().size() > kMaxParts || length.symbols().size() > kMaxParts;
}

bool makes_choice(const Dim& length) {
  return std::ranges::any_of(length.terms(), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const AtomRef& atom) {
      return atom->kind == AtomKind::Select || atom->kind == AtomKind::Broadcast;
    });
  });
}

NDArray to_array(const TensorType& type, std::span<const Expr> elements) {
  NDArray array = NDArray::empty(type.dtype, constant_shape(type.shape).value_or(std::vector<int64_t>{}));
  for (size_t i = 0; i < elements.size(); ++i) {
    write_element(array.data(), type.dtype, static_cast<int64_t>(i), value_of(elements[i]));
  }
  return array;
}

}  // namespace

NDArray Builder::constant_of(Value value) const {
  const Binding* made = definition(value);
  return made != nullptr && made->as<node::Constant>() != nullptr ? made->as<node::Constant>()->value
                                                                  : NDArray();
}

Expr Builder::known_element(Value value, int64_t offset) const {
  if (const NDArray array = constant_of(value)) {
    if (offset < 0 || offset >= array.size()) return {};
    return to_expr(array.dtype(), read_element(array.data(), array.dtype(), offset));
  }
  const std::vector<Expr>& elements = state_->facts[value.id].elements;
  return offset >= 0 && std::cmp_less(offset, elements.size()) ? elements[offset] : Expr();
}

Expr Builder::repeated_element(Value value) const {
  const Binding* made = definition(value);
  const auto* call = made != nullptr ? made->as<node::OpCall>() : nullptr;
  if (call == nullptr || !is_op(*call->op, CoreOp::Broadcast, CoreOp::Reshape)) return {};
  return product(shape(made->args[0])) == 1 ? known_element(made->args[0], 0)
                                            : repeated_element(made->args[0]);
}

std::optional<Dim> Builder::known_dim(Value value, int64_t offset) const {
  const Expr element = known_element(value, offset);
  if (!element.defined() || is_float(element.dtype())) return std::nullopt;
  const Expr wide = cast(DType::Int64, element);
  return wide.as_dim() != nullptr ? std::optional(wide->dim) : std::nullopt;
}

std::optional<Shape> Builder::known_dims(Value value) const {
  const auto count = product(shape(value)).constant();
  if (!count) return std::nullopt;
  Shape dims;
  for (int64_t offset = 0; offset < *count; ++offset) {
    const auto dim = known_dim(value, offset);
    if (!dim) return std::nullopt;
    dims.push_back(*dim);
  }
  return dims;
}

std::optional<std::vector<int64_t>> Builder::known_integers(Value value) const {
  const auto dims = known_dims(value);
  return dims ? constant_shape(*dims) : std::nullopt;
}

std::optional<std::vector<double>> Builder::known_numbers(Value value) const {
  const NDArray array = constant_of(value);
  if (!array) return std::nullopt;
  std::vector<double> numbers;
  for (int64_t offset = 0; offset < array.size(); ++offset) {
    numbers.push_back(
        convert(read_element(array.data(), array.dtype(), offset), array.dtype(), DType::Float64).number);
  }
  return numbers;
}

Value Builder::constant(NDArray value) {
  const TensorType type = {value.dtype(), to_shape(value.shape())};
  return state_->emit(node::Constant{std::move(value)}, {}, type);
}

Value Builder::scalar(DType dtype, double value) {
  return constant(to_array({dtype, {}}, {{Expr::number(dtype, value)}}));
}

Value Builder::integer(DType dtype, int64_t value) {
  return constant(to_array({dtype, {}}, {{Expr::integer(dtype, value)}}));
}

Value Builder::from_dims(const Shape& dims) { return call(op_of(CoreOp::Dims), {}, {{"values", dims}}); }

Value Builder::from_dim(const Dim& dim) { return call(op_of(CoreOp::Dims), {}, {{"values", dim}}); }

Shape Builder::read_dims(Value value, Dim (*make_symbol)(std::string)) {
  const TensorType& type = tensor_type(value);
  const auto count = product(type.shape).constant();
  if (is_float(type.dtype) || !count) {
    state_->reject(
        fmt::format("needs integers, and to know how many at compile time, not {}", to_string(type)));
  }
  if (auto dims = known_dims(value)) return *std::move(dims);
  if (*count > kMaxFoldedAtOnce)
    state_->reject(fmt::format("cannot take more than {} sizes from a tensor", kMaxFoldedAtOnce));
  const Fingerprint key = {static_cast<uint64_t>(value.id), 0};
  if (const auto* known = state_->recall(State::Memo::Dims, key)) return known->dims;
  Shape dims;
  for (int64_t offset = 0; offset < *count; ++offset) {
    if (const auto dim = known_dim(value, offset)) {
      dims.push_back(*dim);
      continue;
    }
    const Value element =
        *count == 1 ? value : core::slice_axis(*this, core::reshape(*this, value, {*count}), 0, offset, 1);
    const Value number = core::cast(*this, core::reshape(*this, element, {}), DType::Int64);
    dims.push_back(make_symbol({}));
    state_->bind({}, node::ScalarValue{dims.back()}, {number});
  }
  state_->remember(State::Memo::Dims, key, {.dims = dims});
  return dims;
}

Shape Builder::to_dims(Value value) { return read_dims(value, Dim::integer); }

Dim Builder::to_dim(Value value) {
  if (product(shape(value)).is_constant()) {
    if (const Shape dims = to_dims(value); dims.size() == 1) return dims[0];
    state_->reject(fmt::format("needs one integer, not {}", to_string(type(value))), true);
  }
  return to_dim(core::reshape(*this, value, {}));
}

Dim Builder::to_size(Value value) {
  // Passes come through here to rebuild what `named` made, and must not undo it.
  return named(read_dims(core::reshape(*this, value, {}), Dim::size)[0]);
}

Dim Builder::named(const Dim& length) {
  if (!is_unwieldy(length) && !makes_choice(length)) return length;
  const Fingerprint key = length.fingerprint();
  if (const auto* known = state_->recall(State::Memo::Name, key)) return known->dims[0];
  const Value number = from_dim(length);
  const Dim symbol = Dim::size();
  state_->bind({}, node::ScalarValue{symbol}, {number});
  state_->remember(State::Memo::Name, key, {.dims = {symbol}});
  return symbol;
}

Value Builder::with_plain_sizes(Value value) {
  const auto* tensor = state_->function.type_of(value).as<TensorType>();
  if (tensor == nullptr || std::ranges::none_of(tensor->shape, is_unwieldy)) return value;
  Shape plain = tensor->shape;
  for (Dim& length : plain) {
    if (is_unwieldy(length)) length = named(length);
  }
  return core::reshape(*this, value, plain);
}

Value Builder::call(std::string_view op, Values args, Attrs attrs) {
  const Op* found = find_op(op);
  if (found == nullptr) state_->reject(fmt::format("the operator {} is not supported", op));
  return call(*found, std::move(args), std::move(attrs));
}

Value Builder::call(const Op& op, Values args, Attrs attrs) {
  struct Calling {
    const Op*& current;
    const Op* outer;
    ~Calling() { current = outer; }
  } const restore = {state_->calling, state_->calling};
  if (state_->calling == nullptr) state_->calling = &op;
  try {
    expect_input_count(op, args.size());
    attrs = complete_attrs(op, attrs);
    if (!op.is_primitive()) return op.decomposition(*this, args, attrs);
    const Value result = call_primitive(op, args, std::move(attrs));
    if (constant_of(result)) name_after_weights(result, args);
    return result;
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    state_->reject(error.what(), blames_shapes(error));
  }
}

Value Builder::call_primitive(const Op& op, Values args, Attrs attrs) {
  std::vector<TensorType> types;
  for (const Value arg : args) types.push_back(tensor_type(arg));
  Expansion meaning = expand(op, types, attrs);
  for (Requirement& requirement : meaning.requirements) require(std::move(requirement));
  check_result(*this, meaning.type);

  const auto* result = meaning.type.as<TensorType>();
  if (const auto source = meaning.viewed_input(types)) {
    const Value x = args[*source];
    if (result->shape == shape(x)) return x;
    if (!is_op(op, CoreOp::Reshape)) return core::reshape(*this, x, result->shape);
    if (const auto fixed = constant_shape(result->shape); fixed && constant_of(x))
      return constant(constant_of(x).reshaped(*fixed));
  }
  if (const Value folded = fold(*this, op, args, attrs, meaning.type)) return folded;

  FollowedElements followed;
  if (meaning.tensor) {
    followed = follow_elements(*meaning.tensor, types, [&](int input, std::optional<int64_t> offset) {
      return offset ? known_element(args[input], *offset) : repeated_element(args[input]);
    });
    for (Requirement& requirement : followed.requirements) require(std::move(requirement));
    if (followed.all_constant) return constant(to_array(*result, followed.elements));
  }
  const Value value = state_->emit(node::OpCall{&op, std::move(attrs)}, std::move(args), meaning.type);
  state_->facts[value.id].elements = std::move(followed.elements);
  return value;
}

Value Builder::call_tir(std::shared_ptr<const Kernel> kernel, Values args, std::vector<Dim> sizes) {
  std::vector<Type> types;
  for (const Value arg : args) types.push_back(type(arg));
  KernelCallType checked;
  try {
    checked = check_kernel_call(*kernel, types, sizes);
  } catch (const Error& error) {
    state_->reject(error.what());
  }
  for (Requirement& requirement : checked.requirements) require(std::move(requirement));
  return state_->emit(node::CallTir{std::move(kernel), std::move(sizes)}, std::move(args), checked.result);
}

Value Builder::print(std::string label, Value value) {
  return state_->emit(node::Print{std::move(label)}, {value}, TupleType{});
}

Value Builder::random_key() { return state_->emit(node::RandomKey{}, {}, TensorType{DType::UInt64, {}}); }

}  // namespace relay::compiler
