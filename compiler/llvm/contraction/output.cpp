#include "compiler/llvm/contraction/output.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kMaxCheapOperations = 8;

bool divides(int lanes, const Dim& columns) { return floor_mod(columns, lanes) == Dim(0); }

}  // namespace

Output::Output(const Epilogue& epilogue, Dim row, Dim column, Dim columns, Dim column_origin)
    : epilogue_(epilogue),
      row_(std::move(row)),
      column_(std::move(column)),
      columns_(std::move(columns)),
      column_origin_(std::move(column_origin)) {}

bool Output::is_cheap() const {
  int operations = 0;
  bool costly = false;
  for_each_node(epilogue_.value, [&](const Expr& node) {
    const ExprKind kind = node->kind;
    costly |= (kind > ExprKind::Sqrt && kind < ExprKind::Add) || kind == ExprKind::Power ||
              kind == ExprKind::Remainder || kind == ExprKind::Guard || kind == ExprKind::Check ||
              node.dtype() == DType::Float16;
    if (kind >= ExprKind::Load) ++operations;
  });
  return !costly && operations <= kMaxCheapOperations;
}

void Output::store_vectors(Scope& scope, Value column, int lanes, Value mask,
                           const std::function<void(const StoreRow& store_row)>& rows) const {
  const Value origin = Scope(scope).emit(column_origin_);
  Scope columns(scope);
  columns.bind_lanes(column_, origin + column, lanes, mask);
  columns.hoist(epilogue_.value);
  rows([&](Value row, Value sums) {
    Scope element(columns);
    element.bind(row_, row).bind_accumulator(sums);
    element.store(scope.code().output_slot(), epilogue_.offset, element.emit_lanes(epilogue_.value));
  });
}

void Output::store_tile(Scope& scope, const Tile& tile, Value row, Value column) const {
  const int lanes = scope.code().target().lanes;
  for (int vector = 0; vector < tile.vectors(); ++vector) {
    store_vectors(scope, column + vector * lanes, lanes, {}, [&](const StoreRow& store_row) {
      for (int i = 0; i < tile.rows(); ++i) store_row(row + i, tile.get(i, vector));
    });
  }
}

void Output::store_block(Scope& scope, Pointer sums, Value width, int granule, Value row, Value rows,
                         Value column) const {
  // Two vectors at a time overlap their long chains of dependent operations.
  int lanes = scope.code().target().lanes;
  if (granule % (2 * lanes) == 0 && divides(2 * lanes, columns_)) lanes *= 2;
  const Value end = min(column + width, Scope(scope).emit(columns_));
  for_each_vector(column, end, lanes, [&](Value first, Value mask) {
    store_vectors(scope, first, lanes, mask, [&](const StoreRow& store_row) {
      loop(rows, [&](Value i) { store_row(row + i, (sums + (i * width + (first - column))).load(lanes)); });
    });
  });
}

void Output::for_each_vector(Value begin, Value end, int lanes,
                             const std::function<void(Value first, Value mask)>& body) const {
  if (divides(lanes, columns_)) return loop(begin, end, lanes, [&](Value first) { body(first, {}); });
  if (columns_.is_constant() && *columns_.constant() < lanes) {
    return body(0, first_lanes(*columns_.constant(), lanes));
  }
  vector_loop(begin, end, lanes, body);
}

}  // namespace relay::compiler::codegen
