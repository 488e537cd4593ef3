// The part of Scope that emits Dims.

#include <limits>

#include "compiler/llvm/expr/arithmetic.h"
#include "compiler/llvm/expr/scope.h"
#include "runtime/error.h"

namespace relay::compiler::codegen {

namespace {

bool is_condition(const Interval& bounds) { return bounds.low >= 0 && bounds.high <= 1; }

constexpr int64_t kSmallIndex = 1 << 29;

bool is_small_index(const Dim& dim) { return provably(dim > -kSmallIndex) && provably(dim < kSmallIndex); }

/// An int64 as an int32, with room left to add a small index.
Value saturated(Value x) { return cast(DType::Int32, min(max(x, -2 * kSmallIndex), 2 * kSmallIndex)); }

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
  if (const Atom* atom = dim.atom(); atom && (atom->kind == AtomKind::Min || atom->kind == AtomKind::Max) &&
                                     is_condition(atom->operands[0].bounds()) &&
                                     is_condition(atom->operands[1].bounds())) {
    const Value a = emit_condition(atom->operands[0]);
    const Value b = emit_condition(atom->operands[1]);
    return atom->kind == AtomKind::Min ? a & b : a | b;
  }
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
    const Dim gap = atom.operands[1] - atom.operands[0];
    if (const std::optional<int64_t> stride = small_stride(gap)) {
      // The taps of a window differ by a constant alone, and share the rest.
      const int64_t constant = is_small_index(gap.constant_term()) ? gap.constant_term() : 0;
      const Value first_gap = saturated(offset_of_first_lane(gap - constant));
      return compare(Value::iota(DType::Int32, lanes_) * -*stride - constant, first_gap);
    }
  }
  const Value a = emit(atom.operands[0]);
  return compare(a, emit(atom.operands[1]));
}

/// How much `dim` grows from lane to lane, if that is a constant and a whole vector stays within kSmallIndex.
std::optional<int64_t> Scope::small_stride(const Dim& dim) const {
  if (!lane_symbol_.is_symbol()) return std::nullopt;
  const std::optional<Dim> stride = code_.dependencies().stride(dim, lane_symbol_);
  const std::optional<int64_t> step = stride ? stride->constant() : std::nullopt;
  return step && *step > -kSmallIndex / lanes_ && *step < kSmallIndex / lanes_ ? step : std::nullopt;
}

// A vector of int64 fills two registers, and before AVX-512 it has no minimum, product or conversion.
Value Scope::emit_converted(const Dim& dim, DType dtype) {
  if (!varies(code_.dependencies().of(dim))) return cast(dtype, emit(dim));
  if (is_small_index(dim)) return cast(dtype, emit_saturated(dim));
  if (const std::optional<int64_t> stride = small_stride(dim); stride && dtype == DType::Int32) {
    const Value first = cast(dtype, offset_of_first_lane(dim));
    return first + Value::iota(dtype, lanes_) * *stride;
  }
  return cast(dtype, emit(dim));
}

/// The value as an int32. One beyond kSmallIndex may become any other that is beyond it on the same side.
Value Scope::emit_saturated(const Dim& dim) {
  if (!varies(code_.dependencies().of(dim))) return saturated(emit(dim));
  if (const std::optional<int64_t> stride = small_stride(dim)) {
    const Value first = saturated(offset_of_first_lane(dim));
    return first + Value::iota(DType::Int32, lanes_) * *stride;
  }
  if (const Atom* atom = dim.atom()) {
    if (atom->kind != AtomKind::Min && atom->kind != AtomKind::Max) return saturated(emit(dim));
    const Value a = emit_saturated(atom->operands[0]);
    const Value b = emit_saturated(atom->operands[1]);
    return atom->kind == AtomKind::Min ? min(a, b) : max(a, b);
  }
  const auto has_small_factors = [](const Term& term) {
    return std::ranges::all_of(term.factors,
                               [](const AtomRef& atom) { return is_small_index(Dim::from_atom(atom)); });
  };
  if (!is_small_index(dim) || !std::ranges::all_of(dim.terms(), has_small_factors))
    return saturated(emit(dim));
  Value sum = Value::integer(DType::Int32, dim.constant_term());
  for (const Term& term : dim.terms()) {
    Value product = Value::integer(DType::Int32, term.coefficient);
    for (const AtomRef& atom : term.factors) product = product * emit_saturated(Dim::from_atom(atom));
    sum = sum + product;
  }
  return sum;
}

}  // namespace relay::compiler::codegen
