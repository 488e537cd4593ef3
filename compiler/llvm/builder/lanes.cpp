// The functions of value.h that move values between lanes.

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/llvm/builder/unit.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

/// As a vector of `lanes`, with any values in the new ones.
Value widen(Value x, int lanes) {
  if (x.lanes() == lanes) return x;
  if (x.lanes() == 1) return splat(x, lanes);
  std::vector<int> picks(lanes, -1);
  std::iota(picks.begin(), picks.begin() + x.lanes(), 0);
  return permute(x, x, picks);
}

/// One step of a transpose: within each run of `run` lanes, alternates `piece` lanes of `a` and of `b`, from
/// the lower or the upper half of the run.
Value zip(Value a, Value b, int run, int piece, bool upper) {
  std::vector<int> picks;
  for (int lane = 0; lane < a.lanes(); ++lane) {
    const int turn = lane % run / piece;
    picks.push_back(turn % 2 * a.lanes() + lane / run * run + (upper ? run / 2 : 0) + turn / 2 * piece +
                    lane % piece);
  }
  return permute(a, b, picks);
}

/// Transposes each square of `run` / `piece` pieces that lies in the rows `first`, `first` + `step`, ...
void transpose_pieces(std::vector<Value>& rows, int first, int step, int run, int piece) {
  const int side = run / piece;
  for (int round = 1; round < side; round *= 2) {
    const std::vector<Value> old = rows;
    for (int row = 0; row < side; ++row) {
      rows[first + row * step] = zip(old[first + row / 2 * step], old[first + (row / 2 + side / 2) * step],
                                     run, piece, row % 2 != 0);
    }
  }
}

}  // namespace

Value splat(Value x, int lanes) {
  if (x.lanes() == lanes) return x;
  ensure(x.lanes() == 1, "vectors differ in width");
  const Value first = insert({LLVMGetPoison(llvm_type(x.dtype(), lanes)), x.dtype(), lanes}, 0, x);
  return permute(first, first, std::vector<int>(lanes, 0));
}

Value extract(Value vector, Value lane) {
  if (vector.lanes() == 1) return vector;
  return {LLVMBuildExtractElement(builder(), vector.raw(), lane.raw(), ""), vector.dtype(), 1};
}

Value insert(Value vector, Value lane, Value x) {
  if (vector.lanes() == 1) return x;
  return {LLVMBuildInsertElement(builder(), vector.raw(), x.raw(), lane.raw(), ""), vector.dtype(),
          vector.lanes()};
}

Value permute(Value a, Value b, std::span<const int> picks) {
  ensure(a.lanes() == b.lanes() && a.dtype() == b.dtype(), "a shuffle of unlike vectors");
  if (picks.size() == 1) return extract(picks[0] < a.lanes() ? a : b, std::max(picks[0], 0) % a.lanes());
  if (a.lanes() == 1) {
    const Value pair = insert(splat(a, 2), 1, b);
    return permute(pair, pair, picks);
  }
  LLVMTypeRef int32 = llvm_type(DType::Int32);
  std::vector<LLVMValueRef> mask;
  for (const int pick : picks)
    mask.push_back(pick < 0 ? LLVMGetPoison(int32) : LLVMConstInt(int32, pick, false));
  return {LLVMBuildShuffleVector(builder(), a.raw(), b.raw(), LLVMConstVector(mask.data(), mask.size()), ""),
          a.dtype(), static_cast<int>(picks.size())};
}

Value slice(Value vector, int first, int count) {
  if (count == vector.lanes()) return vector;
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return permute(vector, vector, picks);
}

Value concatenate(std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  const size_t half = std::bit_ceil(parts.size()) / 2;
  const Value low = concatenate(parts.first(half));
  const Value high = concatenate(parts.subspan(half));
  const int width = std::max(low.lanes(), high.lanes());
  std::vector<int> picks(low.lanes() + high.lanes());
  std::iota(picks.begin(), picks.begin() + low.lanes(), 0);
  std::iota(picks.begin() + low.lanes(), picks.end(), width);
  return permute(widen(low, width), widen(high, width), picks);
}

Value interleave(std::span<const Value> parts) {
  const int count = static_cast<int>(parts.size());
  const int lanes = parts[0].lanes();
  std::vector<int> picks(parts.size() * lanes);
  for (int lane = 0; lane < count * lanes; ++lane) picks[lane] = lane % count * lanes + lane / count;
  const Value all = concatenate(parts);
  return permute(all, all, picks);
}

// Shuffles are cheapest within 128 bits, or of whole 128-bit pieces, so the two are done apart.
std::vector<Value> transpose(std::span<const Value> rows) {
  const int side = static_cast<int>(rows.size());
  ensure(std::has_single_bit(rows.size()) && rows[0].lanes() == side, "a transpose of no square");
  const int piece = std::min(side, 16 / size_of(rows[0].dtype()));
  std::vector<Value> result(rows.begin(), rows.end());
  for (int first = 0; first < side; first += piece) transpose_pieces(result, first, 1, piece, 1);
  for (int first = 0; first < piece; ++first) transpose_pieces(result, first, piece, side, piece);
  return result;
}

Value fold_lanes(Value vector, Value (*combine)(Value, Value)) {
  ensure(std::has_single_bit(static_cast<unsigned>(vector.lanes())), "lanes that cannot be halved");
  while (vector.lanes() > 1) {
    const int half = vector.lanes() / 2;
    const Value low = slice(vector, 0, half);
    vector = combine(low, slice(vector, half, half));
  }
  return vector;
}

Value sum_lanes(Value vector) {
  return fold_lanes(vector, [](Value a, Value b) { return a + b; });
}

Value first_lanes(Value count, int lanes) {
  return Value::iota(DType::Int32, lanes) < cast(DType::Int32, min(max(count, 0), lanes));
}

Value both(Value a, Value b) { return !a.defined() ? b : !b.defined() ? a : a & b; }

Value lane_bits(Value mask) {
  ensure(mask.lanes() == 8 || mask.lanes() == 16, "a mask that fits no integer");
  const DType dtype = mask.lanes() == 8 ? DType::Int8 : DType::Int16;
  return {LLVMBuildBitCast(builder(), mask.raw(), llvm_type(dtype), ""), dtype, 1};
}

Value any_lane(Value mask) {
  if (mask.lanes() == 1) return mask;
  LLVMTypeRef bits = LLVMIntTypeInContext(Unit::current().context(), mask.lanes());
  return {LLVMBuildICmp(builder(), LLVMIntNE, LLVMBuildBitCast(builder(), mask.raw(), bits, ""),
                        LLVMConstNull(bits), ""),
          DType::Bool, 1};
}

}  // namespace relay::compiler::codegen
