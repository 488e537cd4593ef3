#include "compiler/llvm/contraction/matrix.h"

#include <algorithm>

namespace relay::compiler::codegen {
namespace {

/// Wider squares need more shuffles for each element.
constexpr int kMaxTransposeSide = 8;

void copy_one_by_one(Destination to, Value stride, const Matrix& from, Value rows, Value columns) {
  if (rows.constant() == 0 || columns.constant() == 0) return;
  loop(rows, [&](Value row) {
    loop(columns, [&](Value column) { (to + (row * stride + column)).store(from.at(row, column).load()); });
  });
}

void copy_transposing(Destination to, Value stride, const Matrix& from, Value rows, Value columns, int side) {
  const Value whole_rows = rows / side * side;
  const Value whole_columns = columns / side * side;
  loop(0, whole_columns, side, [&](Value column) {
    loop(0, whole_rows, side, [&](Value row) {
      std::vector<Value> square;
      for (int i = 0; i < side; ++i) square.push_back(from.at(row, column + i).load(side));
      square = transpose(square);
      for (int i = 0; i < side; ++i) (to + ((row + i) * stride + column)).store(square[i]);
    });
  });
  copy_one_by_one(to + whole_rows * stride, stride, from.from(whole_rows, 0), rows - whole_rows,
                  whole_columns);
  copy_one_by_one(to + whole_columns, stride, from.from(0, whole_columns), rows, columns - whole_columns);
}

}  // namespace

Matrix locate(Scope& scope, const StridedMatrix& matrix) {
  return {scope.code().buffer(matrix.buffer) + scope.emit(matrix.origin), scope.emit(matrix.row_stride),
          scope.emit(matrix.column_stride)};
}

void bind_batch(Scope& scope, std::span<const Dim> symbols, Value index) {
  std::vector<Value> indices(symbols.size());
  {
    Scope sizes(scope);
    for (size_t i = symbols.size(); i-- > 0;) {
      const Value extent = max(sizes.emit(symbols[i].extent()), 1);
      indices[i] = extent.constant() == 1 ? Value(0) : i == 0 ? index : index % extent;
      if (i > 0) index = index / extent;
    }
  }
  for (size_t i = 0; i < symbols.size(); ++i) scope.bind(symbols[i], indices[i]);
}

Destination Destination::operator+(Value elements) const {
  Destination moved = *this;
  moved.first = first + elements;
  return moved;
}

void copy_run(Destination to, Pointer from, Value count, int lanes) {
  const auto copy = [&](Value first, int width) { (to + first).store((from + first).load(width)); };
  const int wide = lanes * size_of(DType::Float32) / size_of(to.first.dtype());
  const Value whole = count / wide * wide;
  loop(0, whole, wide, [&](Value first) { copy(first, wide); });
  const Value rest = count - whole;
  // Without AVX-512, a store is slow unless its mask is a constant.
  if (!rest.constant() && !current_target().has("avx512bw"))
    return loop(whole, count, 1, [&](Value first) { copy(first, 1); });
  when(rest > 0, [&] {
    const Value mask = first_lanes(rest, wide);
    (to + whole).store((from + whole).load(wide, mask), mask);
  });
}

void copy_matrix(Destination to, Value stride, const Matrix& from, Value rows, Value columns, int lanes) {
  if (from.column_stride.constant() == 1) {
    loop(rows, [&](Value row) { copy_run(to + row * stride, from.at(row, 0), columns, lanes); });
  } else if (from.row_stride.constant() == 1) {
    copy_transposing(to, stride, from, rows, columns, std::min(lanes, kMaxTransposeSide));
  } else {
    copy_one_by_one(to, stride, from, rows, columns);
  }
}

void for_each_stretch(Value begin, Value end, Value inner,
                      const std::function<void(Value outer, Value first, Value end)>& body) {
  inner = max(inner, 1);
  loop(begin / inner, ceil_div(end, inner), 1, [&](Value outer) {
    const Value start = outer * inner;
    body(outer, max(begin - start, 0), min(end - start, inner));
  });
}

WorkerScratch::Region WorkerScratch::reserve(DType dtype, Value count) {
  const Region region{dtype, bytes_};
  bytes_ = bytes_ + ceil_div(count * size_of(dtype), kCacheLine) * kCacheLine;
  return region;
}

void WorkerScratch::reserve_label() {
  if (!label_) label_ = reserve(DType::Int64, 1);
}

void WorkerScratch::allocate() {
  if (bytes_.constant() != 0) allocate_with_shared(DType::UInt8, 0);
}

Pointer WorkerScratch::allocate_with_shared(DType dtype, Value count) {
  const Value private_bytes = bytes_ * thread_count();
  memory_ = scratch(DType::UInt8, private_bytes + count * size_of(dtype));
  if (label_) loop(thread_count(), [&](Value worker) { at(*label_, worker).store(-1); });
  return (memory_ + private_bytes).as(dtype);
}

void WorkerScratch::fill_once(Value worker, Value label, const Body& fill) const {
  const Pointer last = at(*label_, worker);
  when(last.load() != label, [&] {
    last.store(label);
    fill();
  });
}

Pointer WorkerScratch::at(const Region& region, Value worker) const {
  // Regions without elements are never accessed.
  if (!memory_.defined()) return pointer_at(0, region.dtype);
  return (memory_ + (worker * bytes_ + region.offset)).as(region.dtype);
}

void fill_elements(Pointer to, Value count, int64_t value) {
  if (value == 0) return zero_elements(to, count);
  const int lanes = current_target().lanes * size_of(DType::Float32) / size_of(to.dtype());
  vector_loop(0, count, lanes, [&](Value first, Value mask) {
    (to + first).store(Value::integer(to.dtype(), value, lanes), mask);
  });
}

}  // namespace relay::compiler::codegen
