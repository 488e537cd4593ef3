// Operators that the standard has withdrawn, or never had, and that ONNX Runtime runs in its domain.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

Var image_scaler(const NodeCall& call, Var x) {
  const Var scaled = x * call.number("scale", 1);
  const std::vector<double> bias = call.numbers("bias");
  if (bias.empty()) return scaled;
  call.b.require(equal(x.dim(1), bias.size()), "'bias' has {} values, for {} channels", bias.size(),
                 x.dim(1));
  return scaled + float_vector(call.b, bias).cast(x.dtype()).along(1, x.rank());
}

/// `border` is left, top, right and bottom. A `scale`, which is a height and a width, replaces the last two.
Var crop(const NodeCall& call) {
  Var x = call.input(0, 4);
  const Shape border = as_sizes(call.b, to_shape(call.integers("border", 4, 0)));
  const Shape size = call.has("scale") ? as_sizes(call.b, to_shape(call.integers("scale"))) : Shape();
  if (!size.empty()) expect_rank(size, 2, "'scale'");
  for (int i = 0; i < 2; ++i) {
    const Dim& begin = border[1 - i];
    const Dim rest = as_size(call.b, x.dim(2 + i) - begin);
    const Dim length = size.empty() ? as_size(call.b, rest - border[3 - i]) : size[i];
    call.b.require(length <= rest, "cannot crop {} elements from the last {}", length, rest);
    x = x.slice(2 + i, begin, length);
  }
  return x;
}

}  // namespace

void add_withdrawn_converters(Converters& table) {
  const auto add_formula = [&](const char* name, Var (*formula)(const NodeCall& call, Var x)) {
    table[name] = [formula](const NodeCall& call) {
      expect_float(call.input(0).dtype(), "the input");
      return formula(call, call.input(0).widened()).cast(call.input(0).dtype());
    };
  };
  add_formula("Affine", [](const NodeCall& call, Var x) {
    return x * call.number("alpha", 1) + call.number("beta", 0);
  });
  add_formula("ImageScaler", image_scaler);
  add_formula("ParametricSoftplus", [](const NodeCall& call, Var x) {
    return (x * call.number("beta")).call("onnx.softplus") * call.number("alpha");
  });
  add_formula("Scale", [](const NodeCall& call, Var x) { return x * call.number("scale", 1); });
  add_formula("ScaledTanh", [](const NodeCall& call, Var x) {
    return (x * call.number("beta")).call("tanh") * call.number("alpha");
  });
  table["Crop"] = crop;
  table["DynamicSlice"] = table.at("Slice");
  table["MemcpyFromHost"] = table.at("Identity");
  table["MemcpyToHost"] = table.at("Identity");
}

}  // namespace relay::compiler::onnx
