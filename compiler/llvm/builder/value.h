#pragma once

// Values in generated code. Each function here appends instructions to the function that this thread is
// building (see unit.h), and folds constants. No LLVM header is needed to use them.

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/schedule/target.h"
#include "runtime/dtype.h"

struct LLVMOpaqueValue;

namespace relay::compiler::codegen {

/// A scalar (one lane) or a vector of any width; LLVM splits one that is wider than a register.
/// float16 and bfloat16 are held as their bits: `cast` them to float32 for arithmetic.
///
/// Where operands differ, a scalar is repeated in every lane, and an int64 or float64 constant takes the
/// other's type, so `x * 0.5` and `i + 1` work. Integers wrap, and the type says whether they are signed.
class Value {
 public:
  Value() = default;
  /// An int64 constant, or a bool one.
  template <std::integral T>
  Value(T value) : Value(integer(std::same_as<T, bool> ? DType::Bool : DType::Int64, int64_t(value))) {}
  /// A float64 constant.
  Value(double value) : Value(number(DType::Float64, value)) {}
  Value(LLVMOpaqueValue* raw, DType dtype, int lanes) : raw_(raw), dtype_(dtype), lanes_(lanes) {}

  /// Constants. Both convert the value to `dtype`.
  static Value integer(DType dtype, int64_t value, int lanes = 1);
  static Value number(DType dtype, double value, int lanes = 1);
  static Value zero(DType dtype, int lanes = 1) { return integer(dtype, 0, lanes); }
  /// 0, 1, 2, ... in an integer type.
  static Value iota(DType dtype, int lanes);

  bool defined() const { return raw_ != nullptr; }
  DType dtype() const { return dtype_; }
  int lanes() const { return lanes_; }
  /// The value of a scalar integer or bool constant.
  std::optional<int64_t> constant() const;
  LLVMOpaqueValue* raw() const { return raw_; }

 private:
  LLVMOpaqueValue* raw_ = nullptr;
  DType dtype_ = DType::Int64;
  int lanes_ = 1;
};

bool is_constant(Value x);

Value operator-(Value x);
/// Logical for bool, bitwise for integers.
Value operator~(Value x);
/// A float product may fuse with the sum that takes it.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
/// As in C: the caller rules out an integer divisor of 0, and overflow.
Value operator/(Value a, Value b);
Value operator%(Value a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator^(Value a, Value b);
/// The count must be less than the width.
Value operator<<(Value a, Value b);
Value operator>>(Value a, Value b);
Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator>(Value a, Value b);
Value operator>=(Value a, Value b);

/// a * b + c: one instruction where the target has it. Integers too.
Value multiply_add(Value a, Value b, Value c);
/// For floats these are one instruction, and give `b` if either is NaN.
Value min(Value a, Value b);
Value max(Value a, Value b);
Value abs(Value x);
/// Rounds up. `a` must not be negative, and `b` must be positive.
Value ceil_div(Value a, Value b);
Value select(Value condition, Value then, Value otherwise);

/// Converts as ExprKind::Cast does.
Value cast(DType dtype, Value x);
/// A float as a signed integer, more cheaply than `cast`; the result is arbitrary if it does not fit.
Value truncate_in_range(DType dtype, Value x);
/// The same bits. If the elements differ in size, the number of lanes changes.
Value bitcast(DType dtype, Value x);

/// A scalar in every lane. A vector of that width is returned as it is.
Value splat(Value x, int lanes);
Value extract(Value vector, Value lane);
Value insert(Value vector, Value lane, Value x);
/// Picks from the lanes of `a` followed by those of `b`, which is as wide. -1 means any value.
Value permute(Value a, Value b, std::span<const int> picks);
Value slice(Value vector, int first, int count);
Value concatenate(std::span<const Value> parts);
/// Lane 0 of each part, then lane 1 of each, and so on.
Value interleave(std::span<const Value> parts);
/// Transposes a square whose side is a power of two.
std::vector<Value> transpose(std::span<const Value> rows);
/// Combines the lanes, whose number is a power of two, by halving.
Value fold_lanes(Value vector, Value (*combine)(Value, Value));
Value sum_lanes(Value vector);

/// A mask is a bool vector. Wherever one is optional, an undefined Value means every lane.
/// This one is true in the first `count` lanes; `count` is any int64.
Value first_lanes(Value count, int lanes);
/// Both masks, either of which may be undefined.
Value both(Value a, Value b);
Value any_lane(Value mask);
/// A mask of 8 or 16 lanes as an integer, which is how AVX-512's intrinsics take it.
Value lane_bits(Value mask);

/// Calls an LLVM intrinsic that is overloaded on its result's type alone, or not at all: "llvm.sqrt".
Value intrinsic(std::string_view name, DType result, int lanes, std::span<const Value> arguments);
/// Calls one that gives the type of its first argument, and is overloaded on that and on its last argument's.
Value intrinsic_of_operand(std::string_view name, std::span<const Value> arguments);
/// Calls a C function on scalars. It must be one of the imports that link.cpp lists.
Value call_library(const std::string& name, DType result, std::span<const Value> arguments);

const Target& current_target();

}  // namespace relay::compiler::codegen
