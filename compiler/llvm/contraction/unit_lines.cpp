#include "compiler/llvm/contraction/unit_lines.h"

#include "compiler/llvm/encodings/bfloat16.h"

namespace relay::compiler::codegen {
namespace {

void write_spaced(Pointer to, Value spacing, std::span<const Value> lines) {
  for (const Value line : lines) {
    to.as(line.dtype()).store(line);
    to = to + spacing;
  }
}

}  // namespace

int64_t line_bytes() { return int64_t{current_target().lanes} * size_of(DType::Float32); }

int64_t plane_vectors(const MatrixUnit& unit) { return int64_t{current_target().lanes} * unit.vectors; }

int64_t panel_group_bytes(const MatrixUnit& unit) {
  return unit.planes() * plane_vectors(unit) * line_bytes();
}

void write_row(const MicroKernel& micro, Pointer to, Value plane_bytes, Pointer row, Value depth,
               Value first_group, Value groups) {
  const MatrixUnit& unit = *micro.unit;
  const int length = unit.steps * micro.step_depth;
  const auto write = [&](Value group, Value count) {
    const auto load = [&](int first, int lanes) {
      const Value mask = count.defined() ? first_lanes(count - first, lanes) : Value();
      const Value elements = (row + (group * length + first)).load(lanes, mask);
      return micro.left == DType::BFloat16 ? round_to_bfloat16(elements) : elements;
    };
    write_spaced(to + (group - first_group) * unit.planes() * plane_bytes, plane_bytes,
                 unit.parts ? unit.parts->of_row(load(0, length / 2), load(length / 2, length / 2))
                            : std::vector{load(0, length)});
  };
  const Value end = first_group + groups;
  const Value whole = depth / length;
  const bool all_whole = (depth % length).constant() == 0;
  loop(first_group, all_whole ? end : min(end, whole), 1, [&](Value group) { write(group, {}); });
  if (!all_whole) when(whole < end, [&] { write(whole, depth % length); });
}

void write_planes(const MatrixUnit& unit, Pointer to, std::span<const Value> lines) {
  write_spaced(to, plane_vectors(unit) * line_bytes(), lines);
}

void write_panel_parts(const MatrixUnit& unit, Pointer to, Pointer floats, Value first, Value end) {
  const int lanes = current_target().lanes;
  loop(first, end, 1, [&](Value vector) {
    write_planes(unit, to + vector * line_bytes(),
                 unit.parts->of_columns((floats + vector * lanes).load(lanes),
                                        (floats + (vector + plane_vectors(unit)) * lanes).load(lanes)));
  });
}

Value non_finite_lanes(Value floats) {
  const int lanes = current_target().lanes;
  // Any finite number less itself is 0.
  const Value same = floats;
  const Value bits = bitcast(DType::Int32, floats - same);
  Value found = slice(bits, 0, lanes);
  for (int first = lanes; first < bits.lanes(); first += lanes) found = found | slice(bits, first, lanes);
  return found;
}

}  // namespace relay::compiler::codegen
