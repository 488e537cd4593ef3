#include "compiler/llvm/builder/value.h"

#include <algorithm>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"
#include "runtime/float16.h"

namespace relay::compiler::codegen {

namespace {

using Build = LLVMValueRef (*)(LLVMBuilderRef, LLVMValueRef, LLVMValueRef, const char*);

bool is_literal(Value x) {
  return x.lanes() == 1 && LLVMIsConstant(x.raw()) &&
         (x.dtype() == DType::Int64 || x.dtype() == DType::Float64);
}

/// Gives both the same type and lanes.
void match(Value& a, Value& b) {
  ensure(a.defined() && b.defined(), "an operand is undefined");
  if (a.dtype() != b.dtype()) {
    const bool convert_b = is_literal(b) && !(is_literal(a) && b.dtype() == DType::Float64);
    Value& literal = convert_b ? b : a;
    ensure(is_literal(literal), "operands differ in type");
    literal = cast((convert_b ? a : b).dtype(), literal);
  }
  const int lanes = std::max(a.lanes(), b.lanes());
  a = splat(a, lanes);
  b = splat(b, lanes);
}

bool takes_float_instructions(Value x) {
  ensure(x.dtype() != DType::Float16 && x.dtype() != DType::BFloat16, "arithmetic on a 16-bit float");
  return is_float(x.dtype());
}

Value arithmetic(Value a, Value b, Build for_signed, Build for_unsigned, Build for_floats = nullptr) {
  match(a, b);
  const Build build = takes_float_instructions(a) ? for_floats
                      : is_signed(a.dtype())      ? for_signed
                                                  : for_unsigned;
  ensure(build != nullptr, "an integer operation on floats");
  return {build(builder(), a.raw(), b.raw(), ""), a.dtype(), a.lanes()};
}

Value fusable(Value x) {
  if (is_float(x.dtype()) && LLVMIsAInstruction(x.raw()))
    LLVMSetFastMathFlags(x.raw(), LLVMFastMathAllowContract);
  return x;
}

Value compare(Value a, Value b, LLVMIntPredicate for_signed, LLVMIntPredicate for_unsigned,
              LLVMRealPredicate for_floats) {
  match(a, b);
  LLVMValueRef result =
      takes_float_instructions(a)
          ? LLVMBuildFCmp(builder(), for_floats, a.raw(), b.raw(), "")
          : LLVMBuildICmp(builder(), is_signed(a.dtype()) ? for_signed : for_unsigned, a.raw(), b.raw(), "");
  return {result, DType::Bool, a.lanes()};
}

}  // namespace

Value Value::integer(DType dtype, int64_t value, int lanes) {
  if (is_float(dtype)) return number(dtype, static_cast<double>(value), lanes);
  const uint64_t width_mask = ~uint64_t{0} >> (64 - 8 * size_of(dtype));
  const uint64_t bits =
      dtype == DType::Bool ? uint64_t{value != 0} : static_cast<uint64_t>(value) & width_mask;
  return splat({LLVMConstInt(llvm_type(dtype), bits, false), dtype, 1}, lanes);
}

Value Value::number(DType dtype, double value, int lanes) {
  if (!is_float(dtype)) return cast(dtype, number(DType::Float64, value, lanes));
  LLVMTypeRef type = llvm_type(dtype);
  LLVMValueRef raw = dtype == DType::Float16    ? LLVMConstInt(type, to_float16(value), false)
                     : dtype == DType::BFloat16 ? LLVMConstInt(type, to_bfloat16(value), false)
                                                : LLVMConstReal(type, value);
  return splat({raw, dtype, 1}, lanes);
}

Value Value::iota(DType dtype, int lanes) {
  if (lanes == 1) return zero(dtype);
  std::vector<LLVMValueRef> elements;
  for (int lane = 0; lane < lanes; ++lane) elements.push_back(integer(dtype, lane).raw());
  return {LLVMConstVector(elements.data(), lanes), dtype, lanes};
}

std::optional<int64_t> Value::constant() const {
  if (!defined() || lanes_ != 1 || is_float(dtype_) || !LLVMIsAConstantInt(raw_)) return std::nullopt;
  return is_signed(dtype_) ? LLVMConstIntGetSExtValue(raw_)
                           : static_cast<int64_t>(LLVMConstIntGetZExtValue(raw_));
}

bool is_constant(Value x) { return LLVMIsConstant(x.raw()); }

Value operator-(Value x) {
  const auto build = takes_float_instructions(x) ? LLVMBuildFNeg : LLVMBuildNeg;
  return {build(builder(), x.raw(), ""), x.dtype(), x.lanes()};
}

Value operator~(Value x) { return {LLVMBuildNot(builder(), x.raw(), ""), x.dtype(), x.lanes()}; }

Value operator+(Value a, Value b) {
  match(a, b);
  if (a.constant() == 0) return b;
  if (b.constant() == 0) return a;
  return fusable(arithmetic(a, b, LLVMBuildAdd, LLVMBuildAdd, LLVMBuildFAdd));
}

// A difference never fuses: softmax counts on x * s - max(x * s) being 0 at the maximum, however large.
Value operator-(Value a, Value b) { return arithmetic(a, b, LLVMBuildSub, LLVMBuildSub, LLVMBuildFSub); }

Value operator*(Value a, Value b) {
  match(a, b);
  if (a.constant() == 1 || b.constant() == 0) return b;
  if (b.constant() == 1 || a.constant() == 0) return a;
  return fusable(arithmetic(a, b, LLVMBuildMul, LLVMBuildMul, LLVMBuildFMul));
}

Value operator/(Value a, Value b) { return arithmetic(a, b, LLVMBuildSDiv, LLVMBuildUDiv, LLVMBuildFDiv); }
Value operator%(Value a, Value b) { return arithmetic(a, b, LLVMBuildSRem, LLVMBuildURem, LLVMBuildFRem); }
Value operator&(Value a, Value b) { return arithmetic(a, b, LLVMBuildAnd, LLVMBuildAnd); }
Value operator|(Value a, Value b) { return arithmetic(a, b, LLVMBuildOr, LLVMBuildOr); }
Value operator^(Value a, Value b) { return arithmetic(a, b, LLVMBuildXor, LLVMBuildXor); }
Value operator<<(Value a, Value b) { return arithmetic(a, b, LLVMBuildShl, LLVMBuildShl); }
Value operator>>(Value a, Value b) { return arithmetic(a, b, LLVMBuildAShr, LLVMBuildLShr); }
Value operator==(Value a, Value b) { return compare(a, b, LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ); }
Value operator!=(Value a, Value b) { return compare(a, b, LLVMIntNE, LLVMIntNE, LLVMRealUNE); }
Value operator<(Value a, Value b) { return compare(a, b, LLVMIntSLT, LLVMIntULT, LLVMRealOLT); }
Value operator<=(Value a, Value b) { return compare(a, b, LLVMIntSLE, LLVMIntULE, LLVMRealOLE); }
Value operator>(Value a, Value b) { return b < a; }
Value operator>=(Value a, Value b) { return b <= a; }

Value multiply_add(Value a, Value b, Value c) {
  match(a, b);
  match(a, c);
  match(a, b);
  if (!takes_float_instructions(a)) return a * b + c;
  return intrinsic("llvm.fmuladd", a.dtype(), a.lanes(), std::vector{a, b, c});
}

Value min(Value a, Value b) {
  match(a, b);
  return select(a < b, a, b);
}

Value max(Value a, Value b) {
  match(a, b);
  return select(a > b, a, b);
}

Value abs(Value x) {
  if (takes_float_instructions(x)) return intrinsic("llvm.fabs", x.dtype(), x.lanes(), {&x, 1});
  return is_signed(x.dtype()) ? select(x < 0, -x, x) : x;
}

Value ceil_div(Value a, Value b) { return arithmetic(a + (b - 1), b, LLVMBuildUDiv, LLVMBuildUDiv); }

Value select(Value condition, Value then, Value otherwise) {
  ensure(condition.dtype() == DType::Bool, "a condition is not a bool");
  match(then, otherwise);
  if (const auto known = condition.constant()) return *known != 0 ? then : otherwise;
  const int lanes = std::max(condition.lanes(), then.lanes());
  return {LLVMBuildSelect(builder(), condition.raw(), splat(then, lanes).raw(), splat(otherwise, lanes).raw(),
                          ""),
          then.dtype(), lanes};
}

Value intrinsic(std::string_view name, DType result, int lanes, std::span<const Value> arguments) {
  std::vector<LLVMValueRef> raw;
  for (const Value& argument : arguments) raw.push_back(argument.raw());
  LLVMValueRef given = Unit::current().call_intrinsic(name, {llvm_type(result, lanes)}, std::move(raw));
  return {LLVMBuildBitCast(builder(), given, llvm_type(result, lanes), ""), result, lanes};
}

Value intrinsic_of_operand(std::string_view name, std::span<const Value> arguments) {
  std::vector<LLVMValueRef> raw;
  for (const Value& argument : arguments) raw.push_back(argument.raw());
  LLVMValueRef result =
      Unit::current().call_intrinsic(name, {LLVMTypeOf(raw.front()), LLVMTypeOf(raw.back())}, raw);
  return {result, arguments[0].dtype(), arguments[0].lanes()};
}

Value call_library(const std::string& name, DType result, std::span<const Value> arguments) {
  const Unit& unit = Unit::current();
  std::vector<LLVMValueRef> raw;
  std::vector<LLVMTypeRef> types;
  for (const Value& argument : arguments) {
    raw.push_back(argument.raw());
    types.push_back(LLVMTypeOf(argument.raw()));
  }
  LLVMValueRef callee = LLVMGetNamedFunction(unit.module(), name.c_str());
  if (callee == nullptr) {
    callee = LLVMAddFunction(unit.module(), name.c_str(),
                             LLVMFunctionType(unit.type(result), types.data(), types.size(), false));
  }
  return {unit.call(callee, unit.type(result), std::move(raw)), result, 1};
}

const Target& current_target() { return Unit::current().target(); }

}  // namespace relay::compiler::codegen
