#include "compiler/llvm/contraction/output.h"

#include <cmath>
#include <deque>

#include "compiler/schedule/product_shape.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kMaxCheapOperations = 8;
constexpr int64_t kMinBytesForPrefetch = 1 << 20;

bool divides(int lanes, const Dim& columns) { return floor_mod(columns, lanes) == Dim(0); }

}  // namespace

Expr with_reciprocals(const Expr& argument) {
  return transform(argument, [](const Expr& node) {
    if (node->kind != ExprKind::Divide || node.dtype() != DType::Float32 || !node->operands[1].is_constant())
      return node;
    const double reciprocal = 1 / node->operands[1]->number;
    return std::isnormal(static_cast<float>(reciprocal)) ? node->operands[0] * reciprocal : node;
  });
}

Value is_worth_prefetching(Scope& scope, int slot) {
  const Buffer& buffer = scope.code().kernel().buffer(slot);
  return Scope(scope).emit(product(buffer.shape) * size_of(buffer.dtype)) >= kMinBytesForPrefetch;
}

Output::Output(const Epilogue& epilogue, Dim row, Dim column, Dim columns, Dim column_origin)
    : epilogue_(epilogue),
      row_(std::move(row)),
      column_(std::move(column)),
      columns_(std::move(columns)),
      column_origin_(std::move(column_origin)) {
  // GELU divides by the root of 2.
  epilogue_.value = transform(epilogue.value, [](const Expr& node) {
    if (node->kind != ExprKind::Erf || node->operands[0]->kind != ExprKind::Divide) return node;
    return erf(with_reciprocals(node->operands[0]));
  });
}

bool Output::is_cheap() const {
  int operations = 0;
  bool costly = false;
  for_each_node(epilogue_.value, [&](const Expr& node) {
    const ExprKind kind = node->kind;
    const bool branches = kind == ExprKind::Guard || kind == ExprKind::Check;
    costly |=
        is_transcendental(kind) || branches || kind == ExprKind::Remainder || node.dtype() == DType::Float16;
    // A number that comes as a size is converted once, outside every loop.
    const bool converts_size = (kind == ExprKind::Cast || kind == ExprKind::Bitcast) &&
                               !has_node(node, ExprKind::Load) && !has_node(node, ExprKind::Accumulator);
    if (effort_of(kind) != Effort::Free && !converts_size) ++operations;
  });
  return !costly && operations <= kMaxCheapOperations;
}

void Output::bind_columns(Scope& scope, Value column, int lanes, Value mask) const {
  const Value origin = Scope(scope).emit(column_origin_);
  scope.bind_lanes(column_, origin + column, lanes, mask).hoist(epilogue_.value);
}

void Output::store_vectors(Scope& scope, Value column, int lanes, Value mask,
                           const std::function<void(const StoreRow& store_row)>& rows) const {
  Scope columns(scope);
  bind_columns(columns, column, lanes, mask);
  rows([&](Value row, Value sums) {
    Scope element(columns);
    element.bind(row_, row).bind_accumulator(sums);
    element.store(scope.code().output_slot(), epilogue_.offset, element.emit_lanes(epilogue_.value));
  });
}

void Output::store_tile(Scope& scope, const Tile& tile, Value row, Value column) const {
  const int lanes = scope.code().target().lanes;
  // Every load comes before the first store: the CPU delays a load that is a multiple of 4 KB from a pending
  // one.
  std::deque<Scope> scopes;
  std::vector<std::pair<Scope*, Value>> results;
  for (int vector = 0; vector < tile.vectors(); ++vector) {
    Scope& columns = scopes.emplace_back(scope);
    bind_columns(columns, column + vector * lanes, lanes, {});
    for (int i = 0; i < tile.rows(); ++i) {
      Scope& element = scopes.emplace_back(columns);
      element.bind(row_, row + i).bind_accumulator(tile.get(i, vector));
      results.emplace_back(&element, element.emit_lanes(epilogue_.value));
    }
  }
  for (const auto& [element, result] : results)
    element->store(scope.code().output_slot(), epilogue_.offset, result);
}

void Output::store_block(Scope& scope, const Sums& sums, int granule, Value row, Value column) const {
  // Two vectors at a time overlap their long chains of dependent operations.
  int lanes = scope.code().target().lanes;
  if (sums.first.dtype() != DType::Float64 && granule % (2 * lanes) == 0 && divides(2 * lanes, columns_))
    lanes *= 2;
  const Value end = min(column + sums.columns, Scope(scope).emit(columns_));
  for_each_vector(column, end, lanes, [&](Value first, Value mask) {
    store_vectors(scope, first, lanes, mask, [&](const StoreRow& store_row) {
      loop(sums.rows, [&](Value i) {
        const Value loaded = (sums.first + (i * sums.row_stride + (first - column))).load(lanes);
        store_row(row + i, sums.adjust ? sums.adjust(loaded) : loaded);
      });
    });
  });
}

void Output::prefetch(Scope& scope, Value row, Value rows, Value column, int width) const {
  const KernelCode& code = scope.code();
  std::vector<MatrixOperand> tensors = {{code.output_slot(), epilogue_.offset}};
  for_each_node(epilogue_.value, [&](const Expr& node) {
    if (node->kind != ExprKind::Load) return;
    const Expr offset = element_offset(code.kernel(), node->slot, node->operands);
    const Dim* dim = offset.as_dim();
    if (dim && depends_on(*dim, row_) && stride_of(*dim, column_) == Dim(1))
      tensors.push_back({node->slot, *dim});
  });
  when(is_worth_prefetching(scope, code.output_slot()), [&] {
    const Value first = Scope(scope).emit(column_origin_) + column;
    loop(rows, [&](Value i) {
      Scope element(scope);
      element.bind(row_, row + i).bind(column_, first);
      for (const MatrixOperand& tensor : tensors) {
        const Pointer start = code.buffer(tensor.buffer) + element.emit(tensor.offset);
        for (int64_t j = 0; j < width; j += kCacheLine / size_of(start.dtype())) (start + j).prefetch();
      }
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
