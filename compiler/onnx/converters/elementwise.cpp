#include <limits>

#include "compiler/ir/op.h"
#include "compiler/onnx/converter.h"

namespace relay::compiler::onnx {
namespace {

struct Renaming {
  const char* onnx;
  const char* relay;
};

constexpr Renaming kUnary[] = {{"Abs", "abs"},
                               {"Acos", "acos"},
                               {"Acosh", "acosh"},
                               {"Asin", "asin"},
                               {"Asinh", "asinh"},
                               {"Atan", "atan"},
                               {"Atanh", "atanh"},
                               {"BitwiseNot", "bitwise_not"},
                               {"Ceil", "ceil"},
                               {"Cos", "cos"},
                               {"Cosh", "cosh"},
                               {"Erf", "erf"},
                               {"Exp", "exp"},
                               {"Expm1", "onnx.expm1"},
                               {"Floor", "floor"},
                               {"IsNaN", "isnan"},
                               {"Log", "log"},
                               {"Log1p", "onnx.log1p"},
                               {"Neg", "negative"},
                               {"Not", "logical_not"},
                               {"Relu", "nn.relu"},
                               {"Sigmoid", "sigmoid"},
                               {"Sin", "sin"},
                               {"Sinh", "sinh"},
                               {"Sqrt", "sqrt"},
                               {"Tan", "tan"},
                               {"Tanh", "tanh"},
                               {"Sign", "sign"},
                               {"Round", "onnx.round"},
                               {"Mish", "onnx.mish"},
                               {"Softplus", "onnx.softplus"},
                               {"Softsign", "onnx.softsign"},
                               {"HardSwish", "onnx.hard_swish"}};

constexpr Renaming kBinary[] = {{"Add", "add"},
                                {"Sub", "subtract"},
                                {"Mul", "multiply"},
                                {"Div", "divide"},
                                {"And", "logical_and"},
                                {"Or", "logical_or"},
                                {"Xor", "logical_xor"},
                                {"BitwiseAnd", "bitwise_and"},
                                {"BitwiseOr", "bitwise_or"},
                                {"BitwiseXor", "bitwise_xor"},
                                {"Equal", "equal"},
                                {"Less", "less"},
                                {"LessOrEqual", "less_equal"},
                                {"Greater", "greater"},
                                {"GreaterOrEqual", "greater_equal"}};

/// These operators have ONNX's attributes and defaults.
constexpr Renaming kActivations[] = {{"Celu", "onnx.celu"},
                                     {"Elu", "onnx.elu"},
                                     {"HardSigmoid", "onnx.hard_sigmoid"},
                                     {"Selu", "onnx.selu"},
                                     {"Shrink", "onnx.shrink"},
                                     {"Swish", "onnx.swish"},
                                     {"ThresholdedRelu", "onnx.thresholded_relu"}};

/// Before opset 7, an attribute could align the second operand with any axis of the first.
Var second_operand(const NodeCall& call) {
  const Var operand = call.input(1);
  if (call.opset >= 7) return operand;
  const int64_t axis = call.integer("axis", 0);
  if (!call.flag("broadcast") || !call.has("axis")) return operand;
  const int trailing = call.input(0).rank() - call.input(0).axis(axis) - operand.rank();
  return operand.reshape(joined(operand.shape(), Shape(std::max(trailing, 0), 1)));
}

Var activation(const NodeCall& call, Var x, std::string_view op) {
  Attrs attrs;
  for (const auto& [name, fallback] : find_op(op)->defaults.entries()) {
    if (call.has(name)) attrs.set(name, call.number(name));
  }
  return x.call(op, {}, attrs);
}

Var gelu(const NodeCall& call, Var x) {
  return x.call("onnx.gelu", {}, {{"tanh", call.choice("approximate", {"none", "tanh"}) == "tanh"}});
}

/// Multiplies the node's second input by `gate`, the activation of its first.
Var gated_unit(const NodeCall& call, Var gate) {
  const Var value = call.input(1, gate.rank());
  expect_same_type(call.input(0).dtype(), value.dtype(), "the gate and the value");
  call.b.require(same_shape(gate.shape(), value.shape()),
                 "a gate of shape {} does not fit values of shape {}", gate.shape(), value.shape());
  return (gate * value.widened().reshape(gate.shape())).cast(value.dtype());
}

Var modulo(const NodeCall& call) {
  const Var x = call.input(0);
  if (call.flag("fmod")) return x.call("mod", {call.input(1)});
  return x.call(is_float(x.dtype()) ? "onnx.floor_mod" : "floor_mod", {call.input(1)});
}

Var combine_all(const NodeCall& call, std::string_view op) {
  Var result = call.input(0);
  for (const Var operand : call.inputs_from(1))
    result = result.with(call.b.with_plain_sizes(result.call(op, {operand})));
  return result;
}

/// In float32 for 16-bit floats, whose partial sums could overflow.
Var sum_all(const NodeCall& call) {
  Var sum = call.input(0).widened();
  for (const Var operand : call.inputs_from(1)) {
    expect_same_type(call.input(0).dtype(), operand.dtype(), "the operands");
    sum = sum.with(call.b.with_plain_sizes(sum + operand.widened()));
  }
  return sum;
}

Var power(const NodeCall& call) {
  const Var base = call.input(0);
  const Var exponent = second_operand(call);
  const auto known =
      exponent.size() == 1 && exponent.rank() <= base.rank() ? call.b.known_numbers(exponent) : std::nullopt;
  if (known && known->front() == 1) return base;
  if (known && known->front() == 2) return base * base;
  if (known && known->front() == 3) return base * base * base;
  return base.call("onnx.power", {exponent});
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

/// A bound that is left out is the type's finite limit, so it still clips an infinity.
Var clip(const NodeCall& call) {
  Var x = call.input(0);
  const auto bound = [&](std::string_view name, size_t index, double sign) {
    if (call.opset < 11) return x.number(call.number(name, sign * std::numeric_limits<float>::max()));
    if (call.optional(index)) return call.input(index).scalar();
    return is_float(x.dtype()) ? x.number(sign * largest_finite(x.dtype())) : Var();
  };
  if (const Var low = bound("min", 1, -1)) x = maximum(x, low);
  if (const Var high = bound("max", 2, 1)) x = minimum(x, high);
  return x;
}

Var is_infinite(const NodeCall& call) {
  return call.input(0).call(
      "onnx.is_infinite", {},
      {{"negative", call.flag("detect_negative", true)}, {"positive", call.flag("detect_positive", true)}});
}

Var parametric_relu(const NodeCall& call) {
  const Var x = call.input(0);
  Var slope = call.input(1);
  if (call.opset < 7 && slope.rank() == 1 && x.rank() > 1) slope = slope.along(1, x.rank());
  return where(x < x.number(0.0), x * slope, x);
}

}  // namespace

void add_elementwise_converters(Converters& table) {
  for (const Renaming& op : kUnary) {
    table[op.onnx] = [&op](const NodeCall& call) { return call.input(0).call(op.relay); };
  }
  for (const Renaming& op : kBinary) {
    table[op.onnx] = [&op](const NodeCall& call) {
      return call.input(0).call(op.relay, {second_operand(call)});
    };
  }
  for (const Renaming& op : kActivations) {
    table[op.onnx] = [&op](const NodeCall& call) { return activation(call, call.input(0), op.relay); };
  }
  table["Max"] = [](const NodeCall& call) { return combine_all(call, "maximum"); };
  table["Min"] = [](const NodeCall& call) { return combine_all(call, "minimum"); };
  table["Sum"] = [](const NodeCall& call) { return sum_all(call).cast(call.input(0).dtype()); };
  table["Mean"] = [](const NodeCall& call) {
    const Var sum = sum_all(call);
    return (sum / sum.number(Dim(call.inputs.size()))).cast(call.input(0).dtype());
  };
  table["Mod"] = modulo;
  table["BitShift"] = [](const NodeCall& call) {
    if (!call.has("direction")) fail("the attribute 'direction' is missing");
    const bool is_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return call.input(0).call(is_left ? "left_shift" : "right_shift", {call.input(1)});
  };
  table["Reciprocal"] = [](const NodeCall& call) { return call.input(0).number(1.0) / call.input(0); };
  table["LeakyRelu"] = [](const NodeCall& call) {
    return call.input(0).call("nn.leaky_relu", {}, {{"alpha", call.number("alpha", 0.01F)}});
  };
  table["Gelu"] = [](const NodeCall& call) { return gelu(call, call.input(0)); };
  table["GeGLU"] = [](const NodeCall& call) { return gated_unit(call, gelu(call, call.input(0).widened())); };
  table["SwiGLU"] = [](const NodeCall& call) {
    return gated_unit(call, activation(call, call.input(0).widened(), "onnx.swish"));
  };
  table["Pow"] = power;
  table["Clip"] = clip;
  table["IsInf"] = is_infinite;
  table["PRelu"] = parametric_relu;
  table["Where"] = [](const NodeCall& call) { return where(call.input(0), call.input(1), call.input(2)); };
  table["Identity"] = [](const NodeCall& call) { return call.input(0); };
  table["Cast"] = [](const NodeCall& call) { return call.input(0).cast(call.dtype("to")); };
  table["CastLike"] = [](const NodeCall& call) { return call.input(0).cast(call.input(1).dtype()); };
  table["BitCast"] = [](const NodeCall& call) {
    const auto as_number = [](DType dtype) { return dtype == DType::Bool ? DType::UInt8 : dtype; };
    const Var bits = call.input(0).cast(as_number(call.input(0).dtype()));
    return bits.call("reinterpret", {}, {{"dtype", as_number(call.dtype("to"))}}).cast(call.dtype("to"));
  };
}

}  // namespace relay::compiler::onnx
