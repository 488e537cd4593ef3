#include "compiler/bytecode/program_tables.h"

#include <algorithm>

#include "compiler/bytecode/buffer_types.h"
#include "compiler/tir/kernel.h"
#include "vm/register.h"

namespace relay::compiler::bytecode {
namespace {

/// The number that `numbers` has for `key`. A new key gets the position of what `make` adds to `table`.
template <typename Numbers, typename Table, typename Make>
uint32_t number_of(Numbers& numbers, const typename Numbers::key_type& key, Table& table, const Make& make) {
  const auto [entry, is_new] = numbers.try_emplace(key, static_cast<uint32_t>(table.size()));
  if (is_new) table.push_back(make());
  return entry->second;
}

CostFormula multiply(const CostFormula& a, const CostFormula& b) {
  CostFormula product;
  for (const CostTerm& x : a) {
    for (const CostTerm& y : b) {
      CostTerm& term = product.emplace_back(CostTerm{x.coefficient * y.coefficient, x.sizes});
      term.sizes.insert(term.sizes.end(), y.sizes.begin(), y.sizes.end());
    }
  }
  return product;
}

CostFormula formula_of(const Dim& dim, const std::vector<Dim>& sizes);

/// A formula is a polynomial, so other atoms are approximated: closely for a division by a constant, as in a
/// strided convolution, and otherwise by the operand that is usually the result.
CostFormula formula_of(const AtomRef& atom, const std::vector<Dim>& sizes) {
  const Dim dim = Dim::from_atom(atom);
  if (const auto size = std::find(sizes.begin(), sizes.end(), dim); size != sizes.end()) {
    return {{1, {static_cast<uint32_t>(size - sizes.begin())}}};
  }
  const std::vector<Dim>& operands = atom->operands;
  if (atom->kind == AtomKind::FloorDiv && operands[1].constant().value_or(0) > 0) {
    return multiply(formula_of(operands[0], sizes),
                    {{1 / static_cast<double>(operands[1].constant_term()), {}}});
  }
  if (atom->kind == AtomKind::Max || atom->kind == AtomKind::Min || atom->kind == AtomKind::Broadcast) {
    return formula_of(operands[operands[0].is_constant() ? 1 : 0], sizes);
  }
  return {{static_cast<double>(estimate(dim)), {}}};
}

CostFormula formula_of(const Dim& dim, const std::vector<Dim>& sizes) {
  CostFormula sum;
  if (dim.constant_term() != 0) sum.push_back({static_cast<double>(dim.constant_term()), {}});
  for (const Term& term : dim.terms()) {
    CostFormula product = {{static_cast<double>(term.coefficient), {}}};
    for (const AtomRef& factor : term.factors) product = multiply(product, formula_of(factor, sizes));
    sum.insert(sum.end(), product.begin(), product.end());
  }
  return sum;
}

KernelInfo info_of(const Kernel& kernel) {
  const KernelCost cost = cost_of(kernel);
  return {.name = kernel.name,
          .operators = kernel.operators,
          .inputs = static_cast<uint32_t>(kernel.inputs().size()),
          .outputs = static_cast<uint32_t>(kernel.outputs().size()),
          .sizes = static_cast<uint32_t>(kernel.sizes.size()),
          .checks = check_messages(kernel),
          .flops = formula_of(cost.operations, kernel.sizes),
          .bytes = formula_of(cost.bytes, kernel.sizes),
          .buffers = buffer_types(kernel)};
}

}  // namespace

uint32_t ProgramTables::constant(const NDArray& value) {
  const auto make = [&] { return value; };
  std::vector<NDArray>& table = output_.program.constants;
  if (value.rank() != 0) return number_of(tensors_, value.get(), table, make);
  return number_of(scalars_, {value.dtype(), load_scalar(value.dtype(), value.data()).bits}, table, make);
}

uint32_t ProgramTables::string(const std::string& text) {
  return number_of(strings_, text, output_.program.strings, [&] { return text; });
}

uint32_t ProgramTables::kernel(const std::shared_ptr<const Kernel>& kernel) {
  const auto [entry, is_new] = kernels_.try_emplace(kernel.get());
  if (!is_new) return entry->second;
  return entry->second = number_of(kernel_identities_, identity_(*kernel), output_.kernels, [&] {
           output_.program.kernels.push_back(info_of(*kernel));
           return kernel;
         });
}

void ProgramTables::source_line(const CodeLocation& stored, const Location& location) {
  if (lines_.emplace(stored.source, stored.line).second)
    output_.program.source_lines.push_back({stored.source, stored.line, string(line_text(location))});
}

uint32_t ProgramTables::function(int draft) {
  return number_of(functions_, draft, drafts_, [&] { return draft; });
}

}  // namespace relay::compiler::bytecode
