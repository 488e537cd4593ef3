#include "compiler/passes/narrow_moves.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/core_op.h"
#include "compiler/ir/evaluate.h"

namespace relay::compiler {
namespace {

using Integers = std::vector<int64_t>;
using Lengths = std::span<const int64_t>;

/// A move may add scales only while each still serves this many levels.
constexpr int64_t kLeastLevelsPerScale = 16;

/// Where a move takes its elements from, and which of them then share a scale.
struct MovedBoxes {
  /// The element at index i comes from the offset `origin` + i * `strides`.
  int64_t origin = 0;
  Integers strides;
  Integers box;
};

Integers strides_in_order(Lengths shape) {
  Integers strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

MovedBoxes sliced_boxes(Lengths from, const Integers& box, Lengths to, const Attrs& attrs) {
  const Integers begin = attrs.integers("begin");
  const Integers step = attrs.integers("step");
  MovedBoxes moved = {.strides = strides_in_order(from)};
  for (size_t axis = 0; axis < from.size(); ++axis) {
    moved.origin += begin[axis] * moved.strides[axis];
    moved.strides[axis] *= to[axis] == 1 ? 0 : step[axis];
    if (box[axis] >= from[axis]) {
      moved.box.push_back(to[axis]);
    } else {
      moved.box.push_back(step[axis] == 1 ? std::gcd(box[axis], begin[axis]) : 1);
    }
  }
  return moved;
}

/// The sides for axes that a reshape makes of others with as many elements.
void regroup_axes(Lengths from, Lengths box, Lengths to, std::span<int64_t> sides) {
  const auto has_one_long_axis = [](Lengths shape) {
    return element_count(shape) == std::ranges::max(shape);
  };
  // An axis that stays as it is may end in a shorter block.
  const bool stays = has_one_long_axis(from) && has_one_long_axis(to);
  // In row-major order, each run of this many elements shares a scale.
  int64_t run = 1;
  for (size_t axis = from.size(); axis-- > 0;) {
    if (box[axis] < from[axis]) {
      run *= stays ? box[axis] : std::gcd(box[axis], from[axis]);
      break;
    }
    run *= from[axis];
  }
  for (size_t axis = to.size(); axis-- > 0;) {
    sides[axis] = stays ? std::min(run, to[axis]) : std::gcd(run, to[axis]);
    run = sides[axis] == to[axis] ? run / to[axis] : 1;
  }
}

MovedBoxes reshaped_boxes(Lengths from, const Integers& box, Lengths to) {
  MovedBoxes moved = {.strides = strides_in_order(to), .box = Integers(to.size(), 1)};
  // Takes the fewest axes from the front of each shape that hold equally many elements.
  for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    const size_t first_i = i;
    const size_t first_j = j;
    for (int64_t before = from[i++], after = to[j++]; before != after;) {
      if (before < after) {
        before *= from[i++];
      } else {
        after *= to[j++];
      }
    }
    regroup_axes(from.subspan(first_i, i - first_i), Lengths(box).subspan(first_i, i - first_i),
                 to.subspan(first_j, j - first_j), std::span(moved.box).subspan(first_j, j - first_j));
  }
  return moved;
}

/// Each new box takes the scale and the zero point of its first element.
Quantization moved_quantization(const StoredWeights& weights, const MovedBoxes& moved,
                                const Integers& counts) {
  const Quantization& before = weights.quantization.value();
  Quantization after = {before.bits, moved.box, NDArray::empty(DType::Float32, counts),
                        NDArray::empty(before.zero_points.dtype(), counts)};
  for (int64_t box = 0; box < after.scales.size(); ++box) {
    int64_t offset = moved.origin;
    int64_t rest = box;
    for (size_t axis = counts.size(); axis-- > 0; rest /= counts[axis])
      offset += rest % counts[axis] * moved.box[axis] * moved.strides[axis];
    const int64_t source = box_of(weights, offset);
    after.scales.data_as<float>()[box] = before.scales.data_as<float>()[source];
    after.zero_points.data_as<uint8_t>()[box] = before.zero_points.data_as<uint8_t>()[source];
  }
  return after;
}

MovedBoxes boxes_after(const node::OpCall& move, Lengths from, const Integers& box, Lengths to) {
  if (is_op(*move.op, CoreOp::Slice)) return sliced_boxes(from, box, to, move.attrs);
  return reshaped_boxes(from, box, to);
}

}  // namespace

std::optional<NarrowConstant> move_narrow_constant(const NarrowConstant& constant, const node::OpCall& move,
                                                   std::span<const int64_t> shape) {
  if (!is_op(*move.op, CoreOp::Transpose, CoreOp::Reshape, CoreOp::Slice) || shape.empty() ||
      element_count(shape) == 0)
    return std::nullopt;
  if (is_op(*constant.decoder.op, CoreOp::Cast))
    return NarrowConstant{constant.decoder, evaluate_op(*move.op, constant.inputs, move.attrs)};

  const StoredWeights weights = to_stored_weights(constant);
  const Quantization& how = weights.quantization.value();
  if (is_op(*move.op, CoreOp::Transpose)) {
    const auto moved = [&](const NDArray& part) { return evaluate_op(*move.op, {&part, 1}, move.attrs)[0]; };
    Integers box;
    for (const int64_t axis : move.attrs.integers("axes")) box.push_back(how.box[axis]);
    return from_quantized_weights(
        {moved(weights.values), {how.bits, box, moved(how.scales), moved(how.zero_points)}});
  }
  const MovedBoxes moved = boxes_after(move, weights.values.shape(), how.box, shape);
  Integers counts;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    counts.push_back((shape[axis] + moved.box[axis] - 1) / moved.box[axis]);
  if (element_count(counts) > std::max(how.scales.size(), element_count(shape) / kLeastLevelsPerScale))
    return std::nullopt;
  return from_quantized_weights({evaluate_op(*move.op, {&weights.values, 1}, move.attrs)[0],
                                 moved_quantization(weights, moved, counts)});
}

}  // namespace relay::compiler
