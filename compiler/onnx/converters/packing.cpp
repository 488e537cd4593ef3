// Operators on values that take less than a byte each.

#include "compiler/onnx/converter.h"
#include "compiler/onnx/sizes.h"

namespace relay::compiler::onnx {
namespace {

/// A code of `bits` bits is a group of one digit.
Attrs digit_attrs(const NodeCall& call) {
  if (!call.has("bits")) return {{"radix", call.integer("radix")}, {"group", call.positive("group_size")}};
  const int64_t bits = call.positive("bits");
  if (bits > 8) fail("the attribute 'bits' must be at most 8, but is {}", bits);
  return {{"radix", int64_t{1} << bits}, {"group", 1}};
}

Var along_packed_axis(const NodeCall& call, std::string_view op, const Attrs& attrs) {
  const int64_t axis = call.integer("axis", -1);
  return call.input(0).move_axis(axis, -1).call(op, {}, attrs).move_axis(-1, axis);
}

Var dequantize_packed(const NodeCall& call) {
  const Shape shape = as_sizes(call.b, to_shape(call.integers("shape")));
  const DType dtype = call.dtype("output_dtype", DType::Float32);
  expect_float(dtype, "'output_dtype'");
  return call.input(0, 1)
      .call("onnx.dequantize_blocks", {}, {{"format", call.text("format")}, {"shape", shape}})
      .reshape(shape)
      .cast(dtype);
}

}  // namespace

void add_packing_converters(Converters& table) {
  table["Pack"] = [](const NodeCall& call) {
    return along_packed_axis(call, "onnx.pack",
                             digit_attrs(call).with("dtype", call.dtype("output_type", DType::UInt8)));
  };
  table["Unpack"] = [](const NodeCall& call) {
    return along_packed_axis(call, "onnx.unpack",
                             digit_attrs(call).with("count", as_size(call.b, call.input(1).to_dim())));
  };
  table["DequantizePacked"] = dequantize_packed;
}

}  // namespace relay::compiler::onnx
