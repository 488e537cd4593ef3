#include "compiler/llvm/builder/memory.h"

#include <algorithm>
#include <bit>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

DType stored_as(DType dtype) { return dtype == DType::Bool ? DType::UInt8 : dtype; }

LLVMValueRef int32(int value) { return Value::integer(DType::Int32, value).raw(); }

/// The number of lanes that are on, if the mask is a constant and they come first.
std::optional<int> leading_lanes(Value mask, int lanes) {
  if (!mask.defined()) return lanes;
  if (!LLVMIsConstant(mask.raw())) return std::nullopt;
  int count = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::optional<int64_t> on = extract(mask, lane).constant();
    if (!on || (*on != 0 && count++ != lane)) return std::nullopt;
  }
  return count;
}

/// Covers the first `count` lanes with pieces whose lengths are powers of two.
void for_each_piece(int count, const std::function<void(int first, int length)>& visit) {
  for (int first = 0; first < count;) {
    const int length = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - first)));
    visit(first, length);
    first += length;
  }
}

Value reverse(Value x) {
  if (!x.defined()) return x;
  std::vector<int> picks(x.lanes());
  for (int lane = 0; lane < x.lanes(); ++lane) picks[lane] = x.lanes() - 1 - lane;
  return permute(x, x, picks);
}

Value all_lanes_if_undefined(Value mask, int lanes) {
  return splat(mask.defined() ? mask : Value(true), lanes);
}

LLVMValueRef offset_address(Pointer base, Value offset) {
  LLVMValueRef index = cast(DType::Int64, offset).raw();
  return LLVMBuildGEP2(builder(), llvm_type(stored_as(base.dtype())), base.raw(), &index, 1, "");
}

/// Loads the whole span with a few vectors, and picks from them.
Value load_and_pick(Pointer first, int stride, int lanes, Value mask) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane * stride;
  std::vector<Value> parts;
  if (mask.defined()) {
    // Each vector has its own mask: LLVM would pass a wider one between blocks a bit at a time.
    const Value all = splat(mask, lanes);
    for (int start = 0; start < stride * lanes; start += lanes) {
      std::vector<int> owners;
      for (int place = start; place < start + lanes; ++place)
        owners.push_back(place % stride == 0 ? place / stride : lanes);
      parts.push_back((first + start).load(lanes, permute(all, Value::zero(DType::Bool, lanes), owners)));
    }
  } else {
    // The last vector steps back, so that it ends at the last element that is wanted.
    const int overlap = stride - 1;
    for (int part = 0; part < stride; ++part) {
      parts.push_back((first + (part * lanes - (part == stride - 1 ? overlap : 0))).load(lanes));
    }
    for (int& pick : picks) pick += pick >= (stride - 1) * lanes ? overlap : 0;
  }
  const Value span = concatenate(parts);
  return permute(span, span, picks);
}

Value load_each(Pointer first, Value stride, int lanes, Value mask) {
  const std::optional<int> count = leading_lanes(mask, lanes);
  if (!count) return first.gather(Value::iota(DType::Int64, lanes) * stride, mask);
  Value result = Value::zero(first.dtype(), lanes);
  for (int lane = 0; lane < *count; ++lane) result = insert(result, lane, (first + stride * lane).load());
  return result;
}

}  // namespace

bool has_masked_loads(DType dtype) { return current_target().has(size_of(dtype) >= 4 ? "avx" : "avx512bw"); }

Pointer Pointer::on_stack(DType dtype, int64_t count) {
  LLVMValueRef slot = nullptr;
  Unit::current().in_entry(
      [&] { slot = LLVMBuildAlloca(builder(), LLVMArrayType2(llvm_type(stored_as(dtype)), count), ""); });
  LLVMSetAlignment(slot, 64);
  return {slot, dtype};
}

Pointer Pointer::operator+(Value elements) const {
  ensure(elements.lanes() == 1, "a vector added to a pointer");
  return elements.constant() == 0 ? *this : Pointer(offset_address(*this, elements), dtype_);
}

Value Pointer::load(int lanes, Value mask) const {
  if (dtype_ == DType::Bool) return cast(DType::Bool, as(DType::UInt8).load(lanes, mask));
  const Unit& unit = Unit::current();
  LLVMTypeRef type = unit.type(dtype_, lanes);
  const std::optional<int> count = leading_lanes(mask, lanes);
  if (count == lanes) {
    LLVMValueRef value = LLVMBuildLoad2(unit.builder(), type, raw_, "");
    LLVMSetAlignment(value, size_of(dtype_));
    return {value, dtype_, lanes};
  }
  if (count && !has_masked_loads(dtype_)) {
    std::vector<Value> parts;
    for_each_piece(*count, [&](int first, int length) { parts.push_back((*this + first).load(length)); });
    parts.push_back(Value::zero(dtype_, lanes - *count));
    return concatenate(parts);
  }
  if (lanes == 1) return choose(mask, [&] { return load(); }, [&] { return Value::zero(dtype_); });
  return {unit.call_intrinsic("llvm.masked.load", {type, unit.pointer_type()},
                              {raw_, int32(size_of(dtype_)), splat(mask, lanes).raw(), LLVMConstNull(type)}),
          dtype_, lanes};
}

void Pointer::store(Value value, Value mask) const {
  ensure(value.dtype() == dtype_, "a store of another type");
  if (dtype_ == DType::Bool) return as(DType::UInt8).store(cast(DType::UInt8, value), mask);
  const Unit& unit = Unit::current();
  const int lanes = value.lanes();
  const std::optional<int> count = leading_lanes(mask, lanes);
  if (count == lanes) {
    LLVMSetAlignment(LLVMBuildStore(unit.builder(), value.raw(), raw_), size_of(dtype_));
  } else if (count && !current_target().has("avx512bw")) {
    // AVX's masked store is very slow on AMD.
    for_each_piece(*count,
                   [&](int first, int length) { (*this + first).store(slice(value, first, length)); });
  } else if (lanes == 1) {
    when(mask, [&] { store(value); });
  } else {
    unit.call_intrinsic("llvm.masked.store", {LLVMTypeOf(value.raw()), unit.pointer_type()},
                        {value.raw(), raw_, int32(size_of(dtype_)), splat(mask, lanes).raw()});
  }
}

Value Pointer::gather(Value offsets, Value mask) const {
  const int lanes = offsets.lanes();
  if (lanes == 1) return (*this + offsets).load(1, mask);
  if (dtype_ == DType::Bool) return cast(DType::Bool, as(DType::UInt8).gather(offsets, mask));
  LLVMTypeRef type = llvm_type(dtype_, lanes);
  LLVMValueRef addresses = offset_address(*this, offsets);
  return {Unit::current().call_intrinsic("llvm.masked.gather", {type, LLVMTypeOf(addresses)},
                                         {addresses, int32(size_of(dtype_)),
                                          all_lanes_if_undefined(mask, lanes).raw(), LLVMConstNull(type)}),
          dtype_, lanes};
}

void Pointer::scatter(Value offsets, Value value, Value mask) const {
  const int lanes = offsets.lanes();
  if (lanes == 1) return (*this + offsets).store(value, mask);
  LLVMValueRef elements = splat(cast(stored_as(dtype_), value), lanes).raw();
  LLVMValueRef addresses = offset_address(*this, offsets);
  Unit::current().call_intrinsic(
      "llvm.masked.scatter", {LLVMTypeOf(elements), LLVMTypeOf(addresses)},
      {elements, addresses, int32(size_of(dtype_)), all_lanes_if_undefined(mask, lanes).raw()});
}

Value Pointer::load_strided(Value stride, int lanes, Value mask) const {
  const std::optional<int64_t> step = stride.constant();
  if (step == 1 || lanes == 1) return load(lanes, mask);
  if (step == 0) return splat(load(), lanes);
  if (step == -1) return reverse((*this + (1 - lanes)).load(lanes, reverse(mask)));
  if (step && *step > 1 && *step <= std::min(kMaxShuffledStride, lanes) &&
      (!mask.defined() || has_masked_loads(dtype_))) {
    return load_and_pick(*this, static_cast<int>(*step), lanes, mask);
  }
  const auto each = [&] { return load_each(*this, stride, lanes, mask); };
  return step ? each() : choose(stride == 1, [&] { return load(lanes, mask); }, each);
}

void Pointer::store_strided(Value stride, Value value, Value mask) const {
  const int lanes = value.lanes();
  if (stride.constant() == 1 || lanes == 1) return store(value, mask);
  const std::optional<int> count = leading_lanes(mask, lanes);
  if (!count) return scatter(Value::iota(DType::Int64, lanes) * stride, value, mask);
  for (int lane = 0; lane < *count; ++lane) (*this + stride * lane).store(extract(value, lane));
}

void Pointer::prefetch(int level) const {
  const Unit& unit = Unit::current();
  unit.call_intrinsic("llvm.prefetch", {unit.pointer_type()}, {raw_, int32(0), int32(4 - level), int32(1)});
}

void intrinsic_for_effect(std::string_view name,
                          std::initializer_list<std::variant<Value, Pointer>> arguments) {
  std::vector<LLVMValueRef> raw;
  for (const auto& argument : arguments) raw.push_back(std::visit([](auto x) { return x.raw(); }, argument));
  Unit::current().call_intrinsic(name, {}, std::move(raw));
}

Pointer select(Value condition, Pointer then, Pointer otherwise) {
  return {LLVMBuildSelect(builder(), condition.raw(), then.raw(), otherwise.raw(), ""), then.dtype()};
}

Value address_of(Pointer pointer) {
  return {LLVMBuildPtrToInt(builder(), pointer.raw(), llvm_type(DType::Int64), ""), DType::Int64, 1};
}

Pointer pointer_at(Value address, DType dtype) {
  return {LLVMBuildIntToPtr(builder(), address.raw(), Unit::current().pointer_type(), ""), dtype};
}

Pointer load_pointer(Pointer at, DType dtype) {
  return {LLVMBuildLoad2(builder(), Unit::current().pointer_type(), at.raw(), ""), dtype};
}

void zero_elements(Pointer to, Value count) {
  LLVMBuildMemSet(builder(), to.raw(), Value::zero(DType::UInt8).raw(), (count * size_of(to.dtype())).raw(),
                  1);
}

Variable::Variable(Value initial) : dtype_(initial.dtype()), lanes_(initial.lanes()) {
  Unit::current().in_entry([&] { slot_ = LLVMBuildAlloca(builder(), llvm_type(dtype_, lanes_), ""); });
  set(initial);
}

Value Variable::get() const {
  return {LLVMBuildLoad2(builder(), llvm_type(dtype_, lanes_), slot_, ""), dtype_, lanes_};
}

void Variable::set(Value value) const {
  if (LLVMIsConstant(value.raw())) value = cast(dtype_, value);
  ensure(value.dtype() == dtype_, "a variable set to another type");
  LLVMBuildStore(builder(), splat(value, lanes_).raw(), slot_);
}

}  // namespace relay::compiler::codegen
