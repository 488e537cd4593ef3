#pragma once

#include <unordered_map>
#include <utility>

#include "compiler/llvm/builder/control.h"
#include "compiler/llvm/kernel_code.h"

namespace relay::compiler::codegen {

/// Emits Dims and Exprs, given values for their symbols, and remembers what it has emitted.
///
/// A scope sees its parents' symbols and results. So that it never reuses a Value from a finished body, make
/// a new scope inside each loop, branch or task that emits anything, and one for each unrolled copy:
///
///     Scope tile(outer);
///     tile.bind(matmul.row, row).bind_lanes(matmul.column, column, 8, mask).bind_accumulator(sum);
///     tile.store(output_slot, epilogue.offset, tile.emit(epilogue.value));
class Scope {
 public:
  /// The outermost scope, which knows the kernel's sizes.
  explicit Scope(KernelCode& code);
  /// An inner scope; this is no copy. `parent` must outlive it.
  explicit Scope(Scope& parent);
  Scope& operator=(const Scope&) = delete;

  // Bind before emitting. A binding hides a parent's.

  /// Gives a symbol a scalar int64.
  Scope& bind(const Dim& symbol, Value value);
  /// Gives `symbol` the values `first`, `first` + 1, ... in `lanes` lanes. Lanes that are off in `mask` load
  /// nothing, fail no check and give unspecified results; at least one must be on. Only one symbol has lanes.
  Scope& bind_lanes(const Dim& symbol, Value first, int lanes, Value mask = {});
  /// The Accumulator: a scalar, or a vector with the scope's lanes.
  Scope& bind_accumulator(Value value);
  /// A loop nest's variable, likewise.
  Scope& bind_variable(int slot, Value value);
  /// Turns more lanes off. At least one must stay on.
  Scope& restrict_lanes(Value mask);
  /// Says that a Reduce with this extent is not empty here, which lets more be hoisted out of it.
  Scope& assume_positive(const Dim& extent);
  /// Says that `expr`, with the symbols as they are bound now, has this value.
  void define(const Expr& expr, Value value);

  /// The value as an int64. It is a scalar unless it depends on the lane symbol.
  Value emit(const Dim& dim);
  /// The value: a scalar if it is the same in every lane. A failed Check exits the kernel or task.
  Value emit(const Expr& expr);
  /// The value, in all of the scope's lanes.
  Value emit_lanes(const Expr& expr) { return splat(emit(expr), lanes_); }

  /// Loads or stores the lanes that are on, at a flat offset in a buffer.
  Value load(int slot, const Expr& offset);
  void store(int slot, const Expr& offset, Value value);

  /// Emits here the parts of `expr` that need only the symbols bound so far, so that inner loops reuse them.
  /// Those loops must run at least once, since the parts may load.
  void hoist(const Expr& expr);
  /// The nodes of `expr` that are always evaluated, need only the symbols bound so far and have no value yet.
  /// Each comes after those inside it.
  std::vector<Expr> ready_nodes(const Expr& expr) const;

  KernelCode& code() const { return code_; }
  int lanes() const { return lanes_; }
  Value mask() const { return mask_; }
  /// Whether `expr` may differ between lanes.
  bool varies(const Expr& expr) const;
  /// Whether the lane symbol is the only cause of that.
  bool varies_by_symbol_alone(const Expr& expr) const;
  /// The symbol that has lanes, and its value in lane 0, if lanes() is more than 1.
  const Dim& lane_symbol() const { return lane_symbol_; }
  Value first_lane() const;

 private:
  template <typename T>
  using Table = std::unordered_map<Fingerprint, T, Fingerprint::Hash>;

  /// A Reduce that inner loops share but may never need. The first to need it computes it.
  struct Deferred {
    Variable known;
    Variable value;
    Value mask;
    const void* function;
  };

  struct Binding {
    InputId input;
    Value value;
  };

  Scope& bind_input(InputId input, Value value);
  /// The innermost scope that binds the input, and its value there.
  std::pair<const Scope*, Value> find_binding(InputId input) const;
  bool binds_all(const Inputs& inputs) const;
  bool varies(const Inputs& inputs) const;
  bool is_positive(const Expr& extent) const;
  /// The entry of the nearest scope that has one made with the present bindings of `inputs`.
  template <typename T>
  const T* recall(Table<T> Scope::* table, const Fingerprint& key, const Inputs& inputs) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
      if (const auto found = (scope->*table).find(key); found != (scope->*table).end()) return &found->second;
      for (const Binding& binding : scope->bindings_) {
        if (contains(inputs, binding.input)) return nullptr;
      }
    }
    return nullptr;
  }

  // In scope.cpp.
  const Value* known_value(const Expr& expr) const;
  Value value_of(const Expr& expr);
  Value emit_node(const Expr& expr);
  Value emit_guard(const Expr& guard);
  bool needs_only_masks(const Expr& expr);
  Value emit_shared_reduce(const Expr& reduce);
  void defer_reductions(const Expr& expr);

  // In dims.cpp.
  Value emit_atom(const AtomRef& atom);
  Value emit_condition(const Dim& dim);
  Value emit_comparison(const Atom& atom);
  Value emit_converted(const Dim& dim, DType dtype);
  Value emit_saturated(const Dim& dim);
  std::optional<int64_t> small_stride(const Dim& dim) const;
  int depth_of(const Inputs& inputs) const;

  // In access.cpp.
  Value offset_of_first_lane(const Expr& offset);

  KernelCode& code_;
  Scope* parent_ = nullptr;
  Dim lane_symbol_;
  int lanes_ = 1;
  Value mask_;
  int depth_ = 0;
  std::vector<Binding> bindings_;
  std::vector<Dim> positive_;
  Table<Value> values_;
  Table<Value> atoms_;
  Table<Deferred> deferred_;
};

}  // namespace relay::compiler::codegen
