// The part of Scope that loads and stores, in the cheapest way that an offset's stride allows.

#include <array>

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kByteTableSize = 256;

/// Elements of a table of 256 bytes. No instruction gathers bytes, so this takes them from words of four.
/// With AVX-512 the table fits four registers.
Value look_up_bytes(Pointer table, Value indices) {
  const int lanes = current_target().lanes;
  const Pointer words = table.as(DType::Int32);
  std::vector<Value> parts;
  for (int first = 0; first < indices.lanes(); first += lanes) {
    const Value index = cast(DType::Int32, slice(indices, first, lanes)) & (kByteTableSize - 1);
    const auto from_half = [&](int half) {
      const Pointer start = words + 2 * half * lanes;
      return intrinsic("llvm.x86.avx512.vpermi2var.d.512", DType::Int32, lanes,
                       std::array{start.load(lanes), index >> 2, (start + lanes).load(lanes)});
    };
    Value word;
    if (lanes == 16 && current_target().has("avx512f")) {
      const Value low = from_half(0);
      word = select(index < kByteTableSize / 2, low, from_half(1));
    } else {
      word = words.gather(index >> 2);
    }
    parts.push_back(word >> ((index & 3) << 3));
  }
  return cast(table.dtype(), concatenate(parts));
}

}  // namespace

Value Scope::offset_of_first_lane(const Expr& offset) {
  Scope first(*this);
  return first.bind(lane_symbol_, first_lane()).emit(offset);
}

Value Scope::load(int slot, const Expr& offset) {
  const Pointer buffer = code_.buffer(slot);
  if (!varies(offset)) return (buffer + emit(offset)).load();
  const std::optional<Dim> stride =
      varies_by_symbol_alone(offset) ? code_.dependencies().stride(offset, lane_symbol_) : std::nullopt;
  if (!stride) {
    const bool is_byte_table = is_integer(buffer.dtype()) && size_of(buffer.dtype()) == 1 &&
                               product(code_.kernel().buffer(slot).shape) == kByteTableSize &&
                               code_.target().has("avx2") && lanes_ % code_.target().lanes == 0;
    return is_byte_table ? look_up_bytes(buffer, emit_lanes(offset))
                         : buffer.gather(emit_lanes(offset), mask_);
  }

  const Pointer first = buffer + offset_of_first_lane(offset);
  const Interval bounds = stride->bounds();
  if (bounds.low == 0 && bounds.high == 1) {
    // An axis of unknown length, which may be 1 and broadcast.
    return choose(
        emit_condition(*stride), [&] { return first.load(lanes_, mask_); }, [&] { return first.load(); });
  }
  return first.load_strided(emit(*stride), lanes_, mask_);
}

void Scope::store(int slot, const Expr& offset, Value value) {
  const Pointer buffer = code_.buffer(slot);
  if (!varies(offset) && value.lanes() == 1) return (buffer + emit(offset)).store(value);
  const std::optional<Dim> stride =
      varies_by_symbol_alone(offset) ? code_.dependencies().stride(offset, lane_symbol_) : std::nullopt;
  if (!stride) return buffer.scatter(emit_lanes(offset), value, mask_);
  const Pointer first = buffer + offset_of_first_lane(offset);
  first.store_strided(emit(*stride), splat(value, lanes_), mask_);
}

}  // namespace relay::compiler::codegen
