// The part of Scope that loads and stores, in the cheapest way that an offset's stride allows.

#include "compiler/llvm/expr/scope.h"

namespace relay::compiler::codegen {

Value Scope::offset_of_first_lane(const Expr& offset) {
  Scope first(*this);
  return first.bind(lane_symbol_, first_lane()).emit(offset);
}

Value Scope::load(int slot, const Expr& offset) {
  const Pointer buffer = code_.buffer(slot);
  if (!varies(offset)) return (buffer + emit(offset)).load();
  const std::optional<Dim> stride =
      varies_by_symbol_alone(offset) ? code_.dependencies().stride(offset, lane_symbol_) : std::nullopt;
  if (!stride) return buffer.gather(emit_lanes(offset), mask_);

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
