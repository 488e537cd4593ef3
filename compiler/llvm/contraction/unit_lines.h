#pragma once

// Writes operands in the form in which a matrix unit reads them. compiler/schedule/micro_kernel.h explains
// the words. Every destination is a pointer to bytes.

#include "compiler/llvm/builder/control.h"
#include "compiler/schedule/micro_kernel.h"

namespace relay::compiler::codegen {

/// What a matrix unit is asked to emit: a run of groups, added to a tile in memory.
struct MatrixUnitRun {
  /// How many rows are wanted. With none, the unit touches no memory, and only calls `meanwhile`.
  Value rows;
  Value groups;
  /// The first row's line in a group's first plane. The other rows follow it.
  std::function<Pointer(Value group)> left;
  Value left_plane_bytes;
  /// (group, plane, line of depth, column). A column has a lane's worth of bytes in each line.
  Pointer panel;
  /// The unit's whole tile, row after row. Unless the run `resumes` them, the sums start at 0.
  Pointer sums;
  Value resumes;
  /// Emits work for the vector units to do while a group is multiplied. The unit calls it once for each
  /// plane, spaced out among its own instructions.
  std::function<void(Value group, int plane)> meanwhile;
};

int64_t line_bytes();
/// The vectors in a plane of one group of a panel.
int64_t plane_vectors(const MatrixUnit& unit);
/// Of one group of a panel, over all its planes.
int64_t panel_group_bytes(const MatrixUnit& unit);

/// Writes `groups` groups of a row, as (group, plane), from `first_group` on. Past `depth` they hold zeros.
void write_row(const MicroKernel& micro, Pointer to, Value plane_bytes, Pointer row, Value depth,
               Value first_group, Value groups);

/// Writes one line to each plane of a panel's group.
void write_planes(const MatrixUnit& unit, Pointer to, std::span<const Value> lines);

/// Takes a group of a panel apart, from (step, column) in float32. It does the vectors from `first` to `end`
/// - 1 of each plane.
void write_panel_parts(const MatrixUnit& unit, Pointer to, Pointer floats, Value first, Value end);

/// Has a bit set in each lane that holds an infinity or a NaN, or whose like in a further vector does.
Value non_finite_lanes(Value floats);

}  // namespace relay::compiler::codegen
