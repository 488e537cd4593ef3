// Operators that make tensors: constants, ranges and random numbers.

#include <algorithm>
#include <bit>

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"
#include "vm/random_key.h"

namespace relay::compiler::onnx {
namespace {

Var integer_vector(Builder& b, const std::vector<int64_t>& values) {
  const int64_t length = std::ssize(values);
  return {b, b.constant(NDArray::copy_of(DType::Int64, {&length, 1}, values.data()))};
}

Var constant(const NodeCall& call) {
  const auto is_value = [](const auto& attribute) {
    return attribute.first.starts_with("value") || attribute.first == "sparse_value";
  };
  if (const auto count = std::ranges::count_if(call.attributes, is_value); count > 1)
    fail("the node has {} value attributes, but must have exactly one", count);
  if (call.has("value_int")) return call.var(call.b.integer(DType::Int64, call.integer("value_int")));
  if (call.has("value_float")) return call.var(call.b.scalar(DType::Float32, call.number("value_float")));
  if (call.has("value_ints")) return integer_vector(call.b, call.integers("value_ints"));
  if (call.has("value_floats")) return float_vector(call.b, call.numbers("value_floats"));
  if (call.has("value_string") || call.has("value_strings")) fail("strings are not supported");
  return call.tensor(call.has("sparse_value") ? "sparse_value" : "value");
}

Var constant_of_shape(const NodeCall& call) {
  const Var value = call.has("value") ? call.tensor("value") : call.var(call.b.scalar(DType::Float32, 0));
  return value.scalar().broadcast_to(as_sizes(call.b, list_entries(call.input(0))));
}

Dim range_length(Var start, Var limit, Var delta) {
  Builder& b = start.builder();
  if (is_float(start.dtype())) {
    const Var step = delta.cast(DType::Float64);
    const Var count = ((limit.cast(DType::Float64) - start.cast(DType::Float64)) / step).call("ceil");
    b.require(step.call("not_equal", {step.number(0.0)}).to_dim(), "a range's step cannot be 0");
    return b.to_size(maximum(count, count.number(0.0)).cast(DType::Int64));
  }
  const Dim step = delta.to_dim();
  const Dim distance = limit.to_dim() - start.to_dim();
  b.require(!equal(step, 0), "a range's step cannot be 0");
  return max(select(step < 0, ceil_div(-distance, -step), ceil_div(distance, step)), 0);
}

Var range(const NodeCall& call) {
  const DType dtype = call.input(0).dtype();
  const DType wide =
      size_of(dtype) == 2 && is_float(dtype) ? call.dtype("stash_type", DType::Float32) : dtype;
  const Var start = call.input(0).scalar().cast(wide);
  const Var delta = call.input(2).scalar().cast(wide);
  const Var steps = iota(call.b, range_length(start, call.input(1).scalar(), delta)).cast(wide);
  return (steps * delta + start).cast(dtype);
}

Var eye_like(const NodeCall& call) {
  const Var x = call.input(0, 2);
  const Var offset = iota(call.b, x.dim(1)) - iota(call.b, x.dim(0)).unsqueeze(1);
  return offset.call("equal", {offset.number(Dim(call.integer("k", 0)))})
      .cast(call.dtype("dtype", x.dtype()));
}

Var one_hot(const NodeCall& call) {
  const Var indices = call.input(0).cast(DType::Int64).unsqueeze(call.integer("axis", -1));
  const Dim depth = as_size(call.b, call.input(1).cast(DType::Int64).to_dim());
  const Var values = call.input(2).reshape({2});
  const Var classes = iota(call.b, depth).along(indices.axis(call.integer("axis", -1)), indices.rank());
  const Var wrapped = where(indices < indices.number(0.0), indices + indices.number(depth), indices);
  return where(wrapped.call("equal", {classes}), values.pick(0, 1), values.pick(0, 0));
}

/// `op` is onnx.random_uniform or onnx.random_normal. 16-bit floats are drawn as float32. Each draw takes the
/// machine's next key, which the node's seed, if it has one, turns into a key of another sequence.
Var draw(const NodeCall& call, std::string_view op, const Shape& shape, DType dtype) {
  Var key = call.var(call.b.random_key());
  if (call.has("seed")) {
    // Dropout's seed is an integer, and the others' a float.
    const uint64_t seed = call.node.op() == "Dropout" ? static_cast<uint64_t>(call.integer("seed"))
                                                      : std::bit_cast<uint64_t>(call.number("seed"));
    key = key.call("bitwise_xor", {call.b.integer(DType::UInt64, static_cast<int64_t>(random_key(seed, 0)))});
  }
  return iota(call.b, product(shape)).reshape(shape).call(op, {key}, {{"dtype", widened(dtype)}});
}

Var random_uniform(const NodeCall& call, const Shape& shape, DType dtype) {
  const double low = call.number("low", 0);
  return (draw(call, "onnx.random_uniform", shape, dtype) * (call.number("high", 1) - low) + low).cast(dtype);
}

Var random_normal(const NodeCall& call, const Shape& shape, DType dtype) {
  const Var standard = draw(call, "onnx.random_normal", shape, dtype);
  return (standard * call.number("scale", 1) + call.number("mean", 0)).cast(dtype);
}

Var bernoulli(const NodeCall& call) {
  const Var chance = call.input(0);
  const Var drawn = draw(call, "onnx.random_uniform", chance.shape(), chance.dtype());
  return (drawn < chance.widened()).cast(call.dtype("dtype", chance.dtype()));
}

/// A sample is the number of classes whose running weight does not exceed a uniform share of the total.
Var multinomial(const NodeCall& call) {
  const Var logits = call.input(0, 2).cast(DType::Float64);
  const Var running = (logits - logits.reduce("max", {1})).call("exp").call("cumsum", {}, {{"axis", 1}});
  call.b.require(logits.dim(1) > 0, "cannot choose among no classes");
  const Var share =
      draw(call, "onnx.random_uniform", {logits.dim(0), call.positive("sample_size", 1)}, DType::Float64);
  const Var target = share * running.slice(1, logits.dim(1) - 1, 1);
  const Var passed = running.unsqueeze(1).call("less_equal", {target.unsqueeze(2)});
  return passed.cast(call.dtype("dtype", DType::Int32)).reduce("sum", {2}, false);
}

Vars dropout(const NodeCall& call) {
  const Var x = call.input(0);
  const Var training = call.optional(2);
  if (!training || call.b.known_integers(training) == std::vector<int64_t>{0}) {
    if (!call.wants_output(1)) return {x};
    return {x, full(call.b, call.opset < 10 ? x.dtype() : DType::Bool, x.shape(), 1)};
  }
  const Var wide = x.widened();
  const Var given = call.optional(1) ? call.input(1).scalar().cast(wide.dtype()) : wide.number(0.5);
  const Var ratio = where(training.scalar(), given, wide.number(0.0));
  const Var kept = draw(call, "onnx.random_uniform", x.shape(), x.dtype()).call("greater_equal", {ratio});
  return {where(kept, wide / (wide.number(1.0) - ratio), wide.number(0.0)).cast(x.dtype()), kept};
}

}  // namespace

void add_generator_converters(Converters& table) {
  table["Constant"] = constant;
  table["ConstantOfShape"] = constant_of_shape;
  table["Range"] = range;
  table["EyeLike"] = eye_like;
  table["OneHot"] = one_hot;
  for (const auto& [name, generate] :
       {std::pair("RandomUniform", &random_uniform), std::pair("RandomNormal", &random_normal)}) {
    table[name] = [generate](const NodeCall& call) {
      return generate(call, as_sizes(call.b, to_shape(call.integers("shape"))),
                      call.dtype("dtype", DType::Float32));
    };
    table[std::string(name) + "Like"] = [generate](const NodeCall& call) {
      return generate(call, call.input(0).shape(), call.dtype("dtype", call.input(0).dtype()));
    };
  }
  table["Bernoulli"] = bernoulli;
  table["Multinomial"] = multinomial;
  table["Dropout"] = dropout;
}

}  // namespace relay::compiler::onnx
