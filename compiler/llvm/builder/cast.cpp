// The functions of value.h that change a value's type.

#include <cmath>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

Value convert(LLVMOpcode opcode, DType dtype, Value x) {
  return {LLVMBuildCast(builder(), opcode, x.raw(), llvm_type(dtype, x.lanes()), ""), dtype, x.lanes()};
}

Value bits_of(Value x) { return bitcast(DType::Int32, x); }
Value float_of(Value bits) { return bitcast(DType::Float32, bits); }

/// Elsewhere LLVM would call a run-time library that kernels do not have.
bool converts_float16_itself() {
  return current_target().has("f16c") || current_target().architecture == "aarch64";
}

LLVMTypeRef half_type(int lanes) {
  LLVMTypeRef half = LLVMHalfTypeInContext(Unit::current().context());
  return lanes == 1 ? half : LLVMVectorType(half, lanes);
}

Value widen_to_float32(Value x) {
  if (x.dtype() == DType::Float16 && converts_float16_itself()) {
    LLVMValueRef half = LLVMBuildBitCast(builder(), x.raw(), half_type(x.lanes()), "");
    return {LLVMBuildFPExt(builder(), half, llvm_type(DType::Float32, x.lanes()), ""), DType::Float32,
            x.lanes()};
  }
  const Value bits = cast(DType::Int32, bitcast(DType::UInt16, x));
  if (x.dtype() == DType::BFloat16) return float_of(bits << 16);

  const Value rest = bits & 0x7fff;
  const Value normal = (rest << 13) + ((127 - 15) << 23);
  const Value subnormal = bits_of(cast(DType::Float32, rest) * 0x1p-24);
  const Value magnitude = select(rest < 0x400, subnormal, select(rest < 0x7c00, normal, normal | 0x7f800000));
  return float_of(magnitude | ((bits & 0x8000) << 16));
}

/// Drops the low `count` bits, rounding to nearest with ties to even.
Value round_off(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Value narrow_float32(DType dtype, Value x) {
  if (dtype == DType::Float16 && converts_float16_itself()) {
    LLVMValueRef half = LLVMBuildFPTrunc(builder(), x.raw(), half_type(x.lanes()), "");
    return {LLVMBuildBitCast(builder(), half, llvm_type(dtype, x.lanes()), ""), dtype, x.lanes()};
  }
  const Value bits = bits_of(x);
  const Value is_nan = x != x;
  if (dtype == DType::BFloat16) {
    return bitcast(dtype, cast(DType::UInt16, select(is_nan, (bits >> 16) | 0x40, round_off(bits, 16))));
  }
  const Value rest = bits & 0x7fffffff;
  const Value normal = min(round_off(rest - ((127 - 15) << 23), 13), 0x7c00);
  // The last place of 0.5 is worth float16's smallest step, so the addition rounds as float16 would.
  const Value subnormal = bits_of(float_of(rest) + 0.5) - 0x3f000000;
  const Value magnitude = select(rest < ((127 - 14) << 23), subnormal, normal);
  const Value nan = ((rest >> 13) & 0x3ff) | 0x7e00;
  return bitcast(dtype, cast(DType::UInt16, select(is_nan, nan, magnitude) | ((bits >> 16) & 0x8000)));
}

/// A float64 as a float32 whose last bit is set if it is inexact. Narrowing that further rounds only once.
Value round_to_odd(Value x) {
  const Value nearest = cast(DType::Float32, x);
  const Value back = cast(DType::Float64, nearest);
  const Value toward_zero = bits_of(nearest) - cast(DType::Int32, abs(back) > abs(x));
  return float_of(toward_zero | cast(DType::Int32, back != x));
}

Value saturate(DType dtype, Value x) {
  const bool has_sign = is_signed(dtype);
  const int digits = 8 * size_of(dtype) - (has_sign ? 1 : 0);
  const Value highest = Value::integer(dtype, static_cast<int64_t>(~uint64_t{0} >> (64 - digits)));
  const double limit = std::ldexp(1.0, digits);
  Value result = select(x >= limit, highest, convert(has_sign ? LLVMFPToSI : LLVMFPToUI, dtype, x));
  result = select(x <= (has_sign ? -limit : 0.0), ~highest, result);
  return select(x != x, Value::zero(dtype), result);
}

bool is_short_float(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

}  // namespace

Value cast(DType dtype, Value x) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (is_short_float(from)) return cast(dtype, widen_to_float32(x));
  if (dtype == DType::Bool) return x != Value::zero(from);
  if (is_short_float(dtype))
    return narrow_float32(dtype, from == DType::Float64 ? round_to_odd(x) : cast(DType::Float32, x));
  if (is_float(from) && is_float(dtype))
    return convert(dtype == DType::Float64 ? LLVMFPExt : LLVMFPTrunc, dtype, x);
  // With AVX-512, LLVM would take three instructions to convert a mask.
  if (is_float(dtype) && from == DType::Bool) return select(x, Value::number(dtype, 1), Value::zero(dtype));
  if (is_float(dtype)) return convert(is_signed(from) ? LLVMSIToFP : LLVMUIToFP, dtype, x);
  if (is_float(from)) {
    const DType range = size_of(dtype) == 8 ? dtype : dtype == DType::UInt32 ? DType::Int64 : DType::Int32;
    return cast(dtype, saturate(range, x));
  }
  return {LLVMBuildIntCast2(builder(), x.raw(), llvm_type(dtype, x.lanes()), is_signed(from), ""), dtype,
          x.lanes()};
}

Value truncate_in_range(DType dtype, Value x) {
  const Value result = convert(LLVMFPToSI, dtype, x);
  return {LLVMBuildFreeze(builder(), result.raw(), ""), dtype, x.lanes()};
}

Value bitcast(DType dtype, Value x) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::Bool) return bitcast(dtype, cast(DType::UInt8, x));
  if (dtype == DType::Bool) return cast(dtype, bitcast(DType::UInt8, x));
  const int bytes = size_of(x.dtype()) * x.lanes();
  ensure(bytes % size_of(dtype) == 0, "a bitcast that changes the size");
  const int lanes = bytes / size_of(dtype);
  return {LLVMBuildBitCast(builder(), x.raw(), llvm_type(dtype, lanes), ""), dtype, lanes};
}

}  // namespace relay::compiler::codegen
