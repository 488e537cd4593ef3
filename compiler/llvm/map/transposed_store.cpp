#include "compiler/llvm/map/transposed_store.h"

namespace relay::compiler::codegen {

namespace {

constexpr int64_t kMaxInterleaved = 7;
constexpr int64_t kMaxUnrolledColumns = 4;

/// Bools are shuffled as bytes.
DType moved_as(DType dtype) { return dtype == DType::Bool ? DType::UInt8 : dtype; }

Value emit_column(Scope& scope, const MapLoops& map, Value index) {
  Scope column(scope);
  return cast(moved_as(map.value.dtype()), column.bind(map.loops.back(), index).emit_lanes(map.value));
}

void emit_interleaved(Scope& scope, const MapLoops& map, Pointer output) {
  const int64_t width = *map.loops.back().extent().constant();
  const int lanes = scope.lanes();
  std::vector<Value> columns;
  if (width <= kMaxUnrolledColumns && !has_node(map.value, ExprKind::Reduce)) {
    for (int64_t index = 0; index < width; ++index) columns.push_back(emit_column(scope, map, index));
  } else {
    const Pointer tile = Pointer::on_stack(output.dtype(), width * lanes);
    loop(width, [&](Value index) {
      const Value column = emit_column(scope, map, index);
      (tile + index * lanes).store(column);
    });
    for (int64_t index = 0; index < width; ++index) columns.push_back((tile + index * lanes).load(lanes));
  }
  const Value mask = scope.mask().defined() ? interleave(std::vector(width, scope.mask())) : Value();
  output.store(interleave(columns), mask);
}

/// Copies columns, which lie `lanes` apart in `tile`, to rows that lie `stride` apart.
void copy_transposed(Pointer tile, int lanes, Value rows, Value columns, Pointer output, Value stride) {
  const int side = std::min(lanes, current_target().lanes * 4 / std::max(size_of(tile.dtype()), 4));
  loop(0, rows, side, [&](Value row) {
    loop(0, columns, side, [&](Value column) {
      const Pointer from = tile + (column * lanes + row);
      const Pointer to = output + (row * stride + column);
      const Value height = (rows % side).constant() == 0 ? side : min(rows - row, side);
      const Value width = (columns % side).constant() == 0 ? side : min(columns - column, side);
      const auto copy_square = [&] {
        std::vector<Value> square;
        for (int i = 0; i < side; ++i) square.push_back((from + i * lanes).load(side));
        square = transpose(square);
        for (int i = 0; i < side; ++i) {
          const Pointer place = to + stride * i;
          place.store(square[i]);
          // The CPU cannot follow so many rows by itself.
          (place + kCacheLineBytes / size_of(tile.dtype())).prefetch();
        }
      };
      const auto copy_edge = [&] {
        loop(height, [&](Value i) {
          loop(width, [&](Value j) {
            const Value element = (from + (j * lanes + i)).load();
            (to + (i * stride + j)).store(element);
          });
        });
      };
      when(min(height, width) == side, copy_square, copy_edge);
    });
  });
}

}  // namespace

bool can_interleave(const Dim& offset, const Dim& lane_loop, const Dim& inner) {
  const int64_t width = inner.extent().constant().value_or(0);
  return width > 0 && width <= kMaxInterleaved && stride_of(offset, lane_loop) == inner.extent();
}

void emit_transposed_rows(Scope& scope, const MapLoops& map, Value rows) {
  const Dim& inner = map.loops.back();
  const Dim offset = map.offset();
  Scope corner(scope);
  corner.bind(scope.lane_symbol(), scope.first_lane()).bind(inner, 0);
  KernelCode& code = scope.code();
  const Pointer output =
      (code.buffer(code.output_slot()) + corner.emit(offset)).as(moved_as(map.value.dtype()));
  if (can_interleave(offset, scope.lane_symbol(), inner)) return emit_interleaved(scope, map, output);

  // A square tile reads and writes whole cache lines.
  const int lanes = scope.lanes();
  const Pointer tile = Pointer::on_stack(output.dtype(), int64_t{lanes} * lanes);
  const Value stride = scope.emit(*stride_of(offset, scope.lane_symbol()));
  const Value extent = scope.emit(inner.extent());
  loop(0, extent, lanes, [&](Value first) {
    const Value columns = (extent % lanes).constant() == 0 ? lanes : min(extent - first, lanes);
    loop(columns, [&](Value index) {
      const Value column = emit_column(scope, map, first + index);
      (tile + index * lanes).store(column);
    });
    copy_transposed(tile, lanes, rows, columns, output + first, stride);
  });
}

}  // namespace relay::compiler::codegen
