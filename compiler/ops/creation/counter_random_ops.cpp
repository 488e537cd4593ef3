// Random numbers as a hash of a counter and a key, so that they vectorise, fuse, and do not depend on
// threads. Each operator takes an integer counter for each element, and a uint64 key.

#include <numbers>

#include "compiler/ir/op.h"
#include "compiler/ops/creation/random_word.h"

namespace relay::compiler {
namespace {

/// Output number `counter` of the SplitMix64 generator that starts from `key`.
Expr split_mix(const Expr& counter, const Expr& key) {
  Expr state = cast(DType::UInt64, key) + cast(DType::UInt64, counter) * word(0x9e3779b97f4a7c15);
  state = (state ^ (state >> word(30))) * word(0xbf58476d1ce4e5b9);
  state = (state ^ (state >> word(27))) * word(0x94d049bb133111eb);
  return state ^ (state >> word(31));
}

/// From 0 up to 1, using as many of the top bits as `dtype` holds exactly.
Expr fraction(const Expr& bits, DType dtype) {
  if (dtype == DType::Float64) return cast(dtype, cast(DType::Int64, bits >> word(11))) * 0x1p-53;
  if (dtype != DType::Float32) fail("cannot draw numbers of type {}", to_string(dtype));
  return cast(dtype, cast(DType::Int32, bits >> word(40))) * 0x1p-24;
}

}  // namespace

void define_counter_random_ops(OpTable& ops) {
  ops.add("onnx.random_uniform", 2)
      .describes("counter, key",
                 "Hashes each integer counter with a uint64 key, such as `random_key()` gives, into a "
                 "float32 or float64 that is uniform from 0 up to 1.")
      .attr("dtype")
      .elementwise(Operands::Mixed, [](Scalars x, const Attrs& attrs) {
        return fraction(split_mix(x[0], x[1]), attrs.dtype("dtype"));
      });
  // The Box-Muller transform.
  ops.add("onnx.random_normal", 2)
      .describes("counter, key",
                 "Hashes each integer counter with a uint64 key, such as `random_key()` gives, into a "
                 "standard normal float32 or float64.")
      .attr("dtype")
      .elementwise(Operands::Mixed, [](Scalars x, const Attrs& attrs) {
        const Expr radius = fraction(split_mix(x[0] * 2, x[1]), attrs.dtype("dtype"));
        const Expr angle = fraction(split_mix(x[0] * 2 + 1, x[1]), attrs.dtype("dtype"));
        return sqrt(log(1.0 - radius) * -2.0) * unary(ExprKind::Cos, angle * (2 * std::numbers::pi));
      });
}

}  // namespace relay::compiler
