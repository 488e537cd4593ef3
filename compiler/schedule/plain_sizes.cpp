#include "compiler/schedule/plain_sizes.h"

#include <algorithm>

namespace relay::compiler {
namespace {

/// Makes every symbol anew, in the order of first use, since that order decides how sums are written.
class SizeNamer : public KernelRewriter {
 public:
  /// Each new size, and its value.
  std::vector<std::pair<Dim, Dim>> sizes;

 private:
  /// A length such as `n / 2 + 1` becomes the size `s`, and `n / 2` becomes `s - 1` wherever else it stands.
  Dim length(const Dim& length) override {
    for (const Term& term : length.terms()) {
      const AtomRef& atom = term.factors[0];
      const bool stands_alone = term.factors.size() == 1 && (term.coefficient == 1 || term.coefficient == -1);
      if (!stands_alone || atom->kind == AtomKind::Symbol || atoms_.contains(atom->fingerprint)) continue;
      const Dim rest = dim(length - Dim::from_terms(0, {term}));
      if (atoms_.contains(atom->fingerprint)) continue;
      atoms_.emplace(atom->fingerprint, (new_size(Dim::size(), length) - rest) * term.coefficient);
      break;
    }
    return dim(length);
  }

  Dim dim(const Dim& dim) override {
    return map_atoms(dim, [&](const AtomRef& atom) {
      if (const auto found = atoms_.find(atom->fingerprint); found != atoms_.end()) return found->second;
      return atoms_[atom->fingerprint] = renamed(Dim::from_atom(atom));
    });
  }

  Dim renamed(const Dim& alone) {
    const Atom& atom = *alone.atom();
    if (atom.extent) return Dim::index(dim(*atom.extent), atom.name);
    const auto is_loop = [](const AtomRef& symbol) { return symbol->extent.has_value(); };
    if (std::ranges::none_of(alone.symbols(), is_loop)) return size_for(alone);
    Shape operands;
    for (const Dim& operand : atom.operands) operands.push_back(dim(operand));
    return compiler::apply(atom.kind, operands);
  }

  /// Keeps what generators make most use of: whether a value is a condition, and its sign.
  Dim size_for(const Dim& value) {
    const Interval bounds = value.bounds();
    if (bounds.low < 0) return new_size(Dim::integer(), value);
    const Dim size = Dim::size();
    if (bounds.high > size.bounds().high) return max(new_size(Dim::integer(), value), 0);
    return bounds.high <= 1 ? new_size(size, value) > 0 : new_size(size, value);
  }

  Dim new_size(const Dim& symbol, const Dim& value) { return sizes.emplace_back(symbol, value).first; }

  std::unordered_map<Fingerprint, Dim, Fingerprint::Hash> atoms_;
};

}  // namespace

GeneralKernel with_plain_sizes(std::span<const std::shared_ptr<const Kernel>> variants) {
  SizeNamer namer;
  GeneralKernel general;
  std::vector<Dim> used;
  for (const auto& variant : variants) {
    for (const Dim& symbol : free_symbols(general.variants.emplace_back(namer.rewrite(*variant))))
      collect_symbols(symbol, used);
  }
  std::vector<Dim> sizes;
  for (const auto& [symbol, value] : namer.sizes) {
    if (std::ranges::find(used, symbol) == used.end()) continue;
    sizes.push_back(symbol);
    general.values.push_back(value);
  }
  for (Kernel& variant : general.variants) variant.sizes = sizes;
  return general;
}

}  // namespace relay::compiler
