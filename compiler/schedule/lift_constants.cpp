#include "compiler/schedule/lift_constants.h"

#include <algorithm>

#include "compiler/tir/scalar.h"

namespace relay::compiler {
namespace {

DType integer_as_wide_as(DType real) {
  return size_of(real) == 2 ? DType::Int16 : size_of(real) == 4 ? DType::Int32 : DType::Int64;
}

class ConstantFinder : public KernelRewriter {
 public:
  ConstantFinder(const ConstantLifter& lift, std::vector<Dim>& sizes) : lift_(lift), sizes_(sizes) {}

 private:
  Dim index(const Dim& index) override {
    const Dim inside = map_atoms(index, [&](const AtomRef& atom) {
      const bool is_division = atom->kind == AtomKind::FloorDiv || atom->kind == AtomKind::FloorMod;
      if (atom->operands.empty() || is_division) return Dim::from_atom(atom);
      if (const auto found = atoms_.find(atom->fingerprint); found != atoms_.end()) return found->second;
      Shape operands;
      for (const Dim& operand : atom->operands) operands.push_back(this->index(operand));
      return atoms_[atom->fingerprint] =
                 operands == atom->operands ? Dim::from_atom(atom) : compiler::apply(atom->kind, operands);
    });
    // In a condition, the constant term only says whether it is negated.
    const auto has_test = [](const Term& term) { return term.factors[0]->kind != AtomKind::Symbol; };
    if (index.bounds().low >= 0 && index.bounds().high <= 1 && std::ranges::any_of(index.terms(), has_test))
      return inside;
    const std::optional<Dim> size = offer(index.constant_term());
    return size ? inside - index.constant_term() + *size : inside;
  }

  Expr literal(const Expr& constant) override {
    const DType dtype = constant.dtype();
    const DType carrier = is_float(dtype) ? integer_as_wide_as(dtype) : dtype;
    const std::optional<Dim> size = offer(reinterpret(value_of(constant), dtype, carrier).bits);
    return size ? bitcast(dtype, cast(carrier, *size)) : constant;
  }

  std::optional<Dim> offer(int64_t constant) {
    std::optional<Dim> size = lift_(constant);
    if (size && std::ranges::find(sizes_, *size) == sizes_.end()) sizes_.push_back(*size);
    return size;
  }

  const ConstantLifter& lift_;
  std::vector<Dim>& sizes_;
  std::unordered_map<Fingerprint, Dim, Fingerprint::Hash> atoms_;
};

}  // namespace

std::vector<Kernel> lift_constants(std::span<const Kernel> variants, const ConstantLifter& lift) {
  std::vector<Dim> sizes = variants[0].sizes;
  ConstantFinder finder(lift, sizes);
  std::vector<Kernel> lifted;
  for (const Kernel& variant : variants) lifted.push_back(finder.rewrite(variant));
  for (Kernel& variant : lifted) variant.sizes = sizes;
  return lifted;
}

}  // namespace relay::compiler
