#pragma once

#include <variant>

#include "compiler/llvm/builder/value.h"

namespace relay::compiler::codegen {

/// Up to this stride, loading whole vectors and shuffling them beats loading each element.
inline constexpr int kMaxShuffledStride = 4;

/// Whether the target has an instruction for it. LLVM otherwise branches on each lane.
bool has_masked_loads(DType dtype);

/// The address of an element. It may stray outside its buffer, so long as no access does.
class Pointer {
 public:
  Pointer() = default;
  Pointer(LLVMOpaqueValue* raw, DType dtype) : raw_(raw), dtype_(dtype) {}

  /// 64-byte aligned stack memory, private to the current function or task. Keep it to a few tens of KB.
  static Pointer on_stack(DType dtype, int64_t count);

  bool defined() const { return raw_ != nullptr; }
  DType dtype() const { return dtype_; }
  LLVMOpaqueValue* raw() const { return raw_; }

  /// `elements` is a scalar int64.
  Pointer operator+(Value elements) const;
  /// The same address, with another element type.
  Pointer as(DType dtype) const { return {raw_, dtype}; }

  /// Consecutive elements. Lanes that are off in the mask touch no memory, and load as 0.
  Value load(int lanes = 1, Value mask = {}) const;
  void store(Value value, Value mask = {}) const;
  /// The elements at a vector of offsets.
  Value gather(Value offsets, Value mask = {}) const;
  void scatter(Value offsets, Value value, Value mask = {}) const;
  /// Elements a scalar `stride` apart, in the cheapest way that the stride allows. Some lane must be on.
  Value load_strided(Value stride, int lanes, Value mask = {}) const;
  void store_strided(Value stride, Value value, Value mask = {}) const;

  /// Asks for the line in cache `level` (1 to 3) and beyond. Any address is safe.
  void prefetch(int level = 1) const;

 private:
  LLVMOpaqueValue* raw_ = nullptr;
  DType dtype_ = DType::UInt8;
};

Pointer select(Value condition, Pointer then, Pointer otherwise);
/// Pointers are kept in variables and tables as int64.
Value address_of(Pointer pointer);
Pointer pointer_at(Value address, DType dtype);
/// Reads the address of a `dtype` element from memory.
Pointer load_pointer(Pointer at, DType dtype);
void zero_elements(Pointer to, Value count);
/// Calls an LLVM intrinsic that has no result and is not overloaded.
void intrinsic_for_effect(std::string_view name,
                          std::initializer_list<std::variant<Value, Pointer>> arguments);

/// A value that can change, kept in registers. Only the function or task that made it may use it.
class Variable {
 public:
  Variable() = default;
  explicit Variable(Value initial);

  Value get() const;
  void set(Value value) const;

 private:
  LLVMOpaqueValue* slot_ = nullptr;
  DType dtype_ = DType::Int64;
  int lanes_ = 1;
};

}  // namespace relay::compiler::codegen
