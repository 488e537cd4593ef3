// The part of Scope that emits Dims.

#include <limits>

#include "compiler/llvm/expr/arithmetic.h"
#include "compiler/llvm/expr/scope.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

bool is_condition(const Interval& bounds) { return bounds.low >= 0 && bounds.high <= 1; }

bool fits_int32(const Dim& dim) {
  const Interval bounds = dim.bounds();
  return bounds.low >= std::numeric_limits<int32_t>::min() &&
         bounds.high <= std::numeric_limits<int32_t>::max();
}

Value divide(const Atom& atom, Value a, Value b) {
  const bool wants_quotient = atom.kind == AtomKind::FloorDiv;
  if (atom.operands[0].bounds().low < 0 || atom.operands[1].bounds().low < 0) {
    return apply_binary(wants_quotient ? ExprKind::FloorDiv : ExprKind::FloorMod, a, b);
  }
  // Unsigned division is cheaper, and only 32 bits have vector code.
  const DType dtype =
      fits_int32(atom.operands[0]) && fits_int32(atom.operands[1]) ? DType::UInt32 : DType::UInt64;
  a = cast(dtype, a);
  b = cast(dtype, b);
  return cast(DType::Int64, apply_binary(wants_quotient ? ExprKind::Divide : ExprKind::Remainder, a, b));
}

}  // namespace

int Scope::depth_of(const Inputs& inputs) const {
  int depth = 0;
  for (const InputId input : inputs) {
    const Scope* binder = find_binding(input).first;
    ensure(binder != nullptr, "a symbol has no value");
    depth = std::max(depth, binder->depth_);
  }
  return varies(inputs) ? depth_ + 1 : depth;
}

// Factors and terms go from the outermost to the innermost, so that LLVM can move partial results out of
// loops.
Value Scope::emit(const Dim& dim) {
  using Part = std::pair<int, Value>;
  const auto sort_by_depth = [](std::vector<Part>& parts) {
    std::stable_sort(parts.begin(), parts.end(),
                     [](const Part& a, const Part& b) { return a.first < b.first; });
  };
  std::vector<Part> terms;
  for (const Term& term : dim.terms()) {
    std::vector<Part> factors;
    for (const AtomRef& atom : term.factors)
      factors.emplace_back(depth_of(code_.dependencies().of(*atom)), emit_atom(atom));
    sort_by_depth(factors);
    Value product = term.coefficient;
    for (const Part& factor : factors) product = product * factor.second;
    terms.emplace_back(factors.back().first, product);
  }
  sort_by_depth(terms);
  Value sum = 0;
  for (const Part& term : terms) sum = sum + term.second;
  return sum + dim.constant_term();
}

Value Scope::emit_atom(const AtomRef& atom) {
  if (atom->kind == AtomKind::Symbol) {
    const Value value = find_binding(atom->id).second;
    ensure(value.defined(), "a symbol has no value");
    return lane_symbol_.atom() && lane_symbol_.atom()->id == atom->id
               ? value + Value::iota(DType::Int64, lanes_)
               : value;
  }
  if (const Value* known = recall(&Scope::atoms_, atom->fingerprint, code_.dependencies().of(*atom)))
    return *known;

  const auto compute = [&]() -> Value {
    if (atom->kind == AtomKind::Less || atom->kind == AtomKind::Equal)
      return cast(DType::Int64, emit_comparison(*atom));
    const Value a =
        atom->kind == AtomKind::Select ? emit_condition(atom->operands[0]) : emit(atom->operands.at(0));
    const Value b = emit(atom->operands[1]);
    switch (atom->kind) {
      case AtomKind::Select: return select(a, b, emit(atom->operands[2]));
      case AtomKind::Min: return min(a, b);
      case AtomKind::Max: return max(a, b);
      case AtomKind::Broadcast: return select(a == 1, b, a);
      default: return divide(*atom, a, b);
    }
  };
  const Value value = compute();
  return atoms_[atom->fingerprint] = value;
}

Value Scope::emit_condition(const Dim& dim) {
  const auto is_condition_atom = [](const AtomRef& atom) { return is_condition(atom->bounds); };
  const std::span<const Term> terms = dim.terms();
  if (terms.size() == 1 && std::all_of(terms[0].factors.begin(), terms[0].factors.end(), is_condition_atom)) {
    const bool negated = dim.constant_term() == 1 && terms[0].coefficient == -1;
    if (negated || dim.constant_term() == 0) {
      Value all;
      for (const AtomRef& atom : terms[0].factors) all = both(all, emit_atom(atom) != 0);
      return negated ? ~all : all;
    }
  }
  return emit(dim) != 0;
}

Value Scope::emit_comparison(const Atom& atom) {
  const auto compare = [&](Value a, Value b) { return atom.kind == AtomKind::Less ? a < b : a == b; };
  if (varies(code_.dependencies().of(atom))) {
    // When the sides drift apart by a constant from lane to lane, the vector comparison fits 32 bits.
    constexpr int64_t kFar = 1 << 30;
    const Dim gap = atom.operands[1] - atom.operands[0];
    const std::optional<Dim> stride = code_.dependencies().stride(gap, lane_symbol_);
    if (stride && stride->is_constant() && *stride->constant() > -kFar / lanes_ &&
        *stride->constant() < kFar / lanes_) {
      const Value first_gap = cast(DType::Int32, min(max(offset_of_first_lane(gap), -kFar), kFar));
      return compare(Value::iota(DType::Int32, lanes_) * -*stride->constant(), first_gap);
    }
  }
  const Value a = emit(atom.operands[0]);
  return compare(a, emit(atom.operands[1]));
}

}  // namespace relay::compiler::codegen
