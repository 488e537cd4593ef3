#include "compiler/ops/saturate.h"

#include <cmath>

#include "compiler/ops/common.h"

namespace relay::compiler {

Value saturate(Builder& b, Value x, DType dtype) {
  expect_integer(dtype, "a result");
  if (b.dtype(x) == dtype) return x;
  // As a float32 the greatest uint32 rounds up, and a cast would wrap that to 0.
  if (dtype == DType::UInt32 && is_float(b.dtype(x))) x = core::cast(b, x, DType::Float64);
  const double limit = std::ldexp(1.0, 8 * size_of(dtype) - (is_signed(dtype) ? 1 : 0));
  return core::cast(
      b, b.call("clip", {x}, {{"a_min", is_signed(dtype) ? -limit : 0.0}, {"a_max", limit - 1}}), dtype);
}

}  // namespace relay::compiler
