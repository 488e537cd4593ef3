#include "compiler/passes/narrow_constant.h"

#include <algorithm>

#include "compiler/ir/core_op.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/op.h"
#include "compiler/ir/packed_levels.h"
#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

bool is_byte_integer(DType dtype) { return is_integer(dtype) && size_of(dtype) == 1; }

DType level_type(const NarrowConstant& constant) {
  return constant.inputs[packed_bits(constant.decoder.attrs) != 0 ? 2 : 0].dtype();
}

/// Whether each zero point is a level of so many bits.
bool are_levels(const NDArray& zeros, int bits, DType dtype) {
  if (zeros.dtype() == DType::UInt64) return false;
  const int64_t low = is_signed(dtype) ? -(int64_t{1} << (bits - 1)) : 0;
  for (int64_t i = 0; i < zeros.size(); ++i) {
    const int64_t zero = read_element(zeros.data(), zeros.dtype(), i).bits;
    if (zero < low || zero >= low + (int64_t{1} << bits)) return false;
  }
  return true;
}

bool is_narrow(const NarrowConstant& constant) {
  const auto& [decoder, inputs] = constant;
  const DType stored = inputs[0].dtype();
  if (inputs[0].size() == 0 || inputs[0].rank() == 0) return false;
  if (is_op(*decoder.op, CoreOp::Cast))
    return decoder.attrs.dtype("dtype") == DType::Float32 &&
           (widened(stored) != stored || is_byte_integer(stored));
  std::vector<Dim> symbols;
  collect_symbols(decoder.attrs, symbols);
  const DType levels = level_type(constant);
  return symbols.empty() && is_byte_integer(stored) && widened(inputs[1].dtype()) == DType::Float32 &&
         (inputs[2].dtype() == levels || are_levels(inputs[2], 8, levels));
}

NDArray converted(const NDArray& values, DType dtype) {
  return values.dtype() == dtype ? values
                                 : evaluate_op(op_of(CoreOp::Cast), {&values, 1}, {{"dtype", dtype}})[0];
}

/// A scale or a zero point of `dequantize`, with an axis for each of the levels'.
NDArray with_every_axis(const NDArray& parameter, int rank, const Attrs& attrs) {
  if (parameter.rank() == rank) return parameter;
  std::vector<int64_t> shape(rank, 1);
  if (parameter.size() != 1) shape[normalize_axis(attrs.integer("axis"), rank)] = parameter.size();
  return parameter.reshaped(shape);
}

NDArray repeated_to(const NDArray& parameter, const std::vector<int64_t>& shape) {
  if (std::ranges::equal(parameter.shape(), shape)) return parameter;
  if (parameter.size() == 1 && size_of(parameter.dtype()) == 1) {
    NDArray repeated = NDArray::empty(parameter.dtype(), shape);
    std::fill_n(repeated.data_as<uint8_t>(), repeated.size(), *parameter.data_as<uint8_t>());
    return repeated;
  }
  PreparedOp broadcast(op_of(CoreOp::Broadcast), {&parameter, 1}, {{"shape", shape}});
  return broadcast({&parameter, 1}, {})[0];
}

StoredWeights dequantized_weights(const NarrowConstant& constant) {
  const auto& [decoder, inputs] = constant;
  const Attrs& attrs = decoder.attrs;
  const DType dtype = level_type(constant);
  NDArray levels = inputs[0];
  Quantization how;
  if (const int bits = packed_bits(attrs); bits != 0) {
    const int64_t length = attrs.has("length") ? attrs.integer("length") : levels.shape().back() * 8 / bits;
    levels = unpack_levels(levels, bits, dtype, length);
    if (are_levels(inputs[2], bits, dtype)) how.bits = bits;
  }

  const int rank = levels.rank();
  const NDArray scales = with_every_axis(converted(inputs[1], DType::Float32), rank, attrs);
  const NDArray zeros = with_every_axis(converted(inputs[2], dtype), rank, attrs);
  const int64_t block = attrs.integer("block_size");
  std::vector<int64_t> counts;
  for (int axis = 0; axis < rank; ++axis) {
    if (counts.emplace_back(std::max(scales.shape()[axis], zeros.shape()[axis])) == 1) {
      how.box.push_back(levels.shape()[axis]);
    } else {
      how.box.push_back(block > 0 && axis == normalize_axis(attrs.integer("axis"), rank) ? block : 1);
    }
  }
  how.scales = repeated_to(scales, counts);
  how.zero_points = repeated_to(zeros, counts);
  return {std::move(levels), std::move(how)};
}

}  // namespace

std::optional<NarrowConstant> as_narrow_constant(const Binding& binding,
                                                 const std::function<NDArray(Value)>& constant_of) {
  const auto* call = binding.as<node::OpCall>();
  if (call == nullptr || !is_op(*call->op, CoreOp::Cast, CoreOp::Dequantize)) return std::nullopt;
  std::vector<NDArray> inputs;
  for (const Value arg : binding.args) {
    if (!inputs.emplace_back(constant_of(arg))) return std::nullopt;
  }
  NarrowConstant constant = {*call, std::move(inputs)};
  return is_narrow(constant) ? std::optional(std::move(constant)) : std::nullopt;
}

Value build_narrow_constant(Builder& b, const NarrowConstant& constant) {
  Values inputs;
  for (const NDArray& input : constant.inputs) inputs.push_back(b.constant(input));
  return b.call(*constant.decoder.op, std::move(inputs), constant.decoder.attrs);
}

StoredWeights to_stored_weights(const NarrowConstant& constant) {
  if (is_op(*constant.decoder.op, CoreOp::Dequantize)) return dequantized_weights(constant);
  const NDArray& values = constant.inputs[0];
  if (is_float(values.dtype())) return values;
  // Integers are levels that have a scale of 1.
  const std::vector<int64_t> one_box(values.rank(), 1);
  const float one = 1;
  return {values,
          {.box = {values.shape().begin(), values.shape().end()},
           .scales = NDArray::copy_of(DType::Float32, one_box, &one),
           .zero_points = NDArray::zeros(values.dtype(), one_box)}};
}

std::optional<NarrowConstant> from_quantized_weights(const StoredWeights& weights) {
  const Quantization& how = weights.quantization.value();
  const Op& dequantize = op_of(CoreOp::Dequantize);
  Attrs attrs = dequantize.defaults;
  for (int axis = 0; axis < weights.values.rank(); ++axis) {
    if (how.box[axis] == 1 || how.box[axis] >= weights.values.shape()[axis]) continue;
    if (attrs.integer("block_size") != 0) return std::nullopt;
    attrs.set("axis", axis);
    attrs.set("block_size", how.box[axis]);
  }
  NDArray levels = weights.values;
  if (how.bits < 8) {
    attrs.set("bits", how.bits);
    attrs.set("length", levels.shape().back());
    levels = pack_levels(levels, how.bits);
  }
  return NarrowConstant{{&dequantize, std::move(attrs)}, {std::move(levels), how.scales, how.zero_points}};
}

}  // namespace relay::compiler
