#include "compiler/ir/core_op.h"

#include "compiler/ir/op.h"

namespace relay::compiler {
namespace {

/// Looks the name up on the first call only: passes ask about every binding.
template <CoreOp kHandle>
const Op& found_once(std::string_view name) {
  static const Op* const op = find_op(name);
  ensure(op != nullptr, "a handle names no operator");
  return *op;
}

}  // namespace

const Op& op_of(CoreOp handle) {
  using enum CoreOp;
  switch (handle) {
    case Reshape: return found_once<Reshape>("core.reshape");
    case Transpose: return found_once<Transpose>("core.transpose");
    case Broadcast: return found_once<Broadcast>("core.broadcast");
    case Slice: return found_once<Slice>("core.slice");
    case Concat: return found_once<Concat>("core.concat");
    case Pad: return found_once<Pad>("core.pad");
    case Take: return found_once<Take>("core.take");
    case Dims: return found_once<Dims>("core.dims");
    case Iota: return found_once<Iota>("core.iota");
    case Reduce: return found_once<Reduce>("core.reduce");
    case Softmax: return found_once<Softmax>("core.softmax");
    case MatMul: return found_once<MatMul>("core.matmul");
    case Conv: return found_once<Conv>("core.conv");
    case Cast: return found_once<Cast>("cast");
    case Add: return found_once<Add>("add");
    case Multiply: return found_once<Multiply>("multiply");
    case Quantize: return found_once<Quantize>("quantize");
    case Dequantize: return found_once<Dequantize>("dequantize");
    case FlipSign: return found_once<FlipSign>("prim.flip_sign");
    case LookUp: return found_once<LookUp>("prim.look_up");
    case Extremes: return found_once<Extremes>("prim.extremes");
    case Pool: return found_once<Pool>("prim.pool");
    case Subtract: return found_once<Subtract>("subtract");
    case Maximum: return found_once<Maximum>("maximum");
    case Minimum: return found_once<Minimum>("minimum");
    case Relu: return found_once<Relu>("nn.relu");
    case Columns: return found_once<Columns>("prim.columns");
  }
  internal_error("a handle names no operator");
}

}  // namespace relay::compiler
