#include "compiler/passes/likely_sizes.h"

#include <algorithm>

#include "compiler/ir/core.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

using Solution = std::vector<std::pair<Dim, Dim>>;

SymbolMap as_map(const Solution& solution) {
  return [&solution](const Dim& symbol) -> std::optional<Dim> {
    const auto found = std::ranges::find(solution, symbol, &Solution::value_type::first);
    return found == solution.end() ? std::nullopt : std::optional(found->second);
  };
}

/// The operands of each broadcast of unknown sizes, as their difference.
Shape doubtful_differences(const Function& function) {
  Shape differences;
  for_each_binding(function.body, [&](const Binding& binding) {
    const auto* tensor = binding.result ? function.type_of(binding.result).as<TensorType>() : nullptr;
    for (size_t axis = 0; tensor != nullptr && axis < tensor->shape.size(); ++axis) {
      const Atom* atom = tensor->shape[axis].atom();
      if (atom == nullptr || atom->kind != AtomKind::Broadcast) continue;
      const Dim difference = atom->operands[0] - atom->operands[1];
      if (std::ranges::find(differences, difference) == differences.end()) differences.push_back(difference);
    }
  });
  return differences;
}

/// A symbol, and the sum of others that it equals if `difference` is 0.
std::optional<std::pair<Dim, Dim>> solve(const Dim& difference, std::span<const Dim> known) {
  std::vector<Dim> symbols;
  collect_symbols(difference, symbols);
  const auto is_plain = [&](const Dim& symbol) {
    const auto stride = stride_of(difference, symbol);
    return stride && stride->is_constant() && std::ranges::find(known, symbol) != known.end();
  };
  if (!std::ranges::all_of(symbols, is_plain)) return std::nullopt;
  std::ranges::reverse(symbols);
  for (const Dim& symbol : symbols) {
    for (const int sign : {1, -1}) {
      const Dim value = symbol - sign * difference;
      if (!depends_on(value, symbol) && provably(value >= 0)) return std::pair(symbol, value);
    }
  }
  return std::nullopt;
}

/// Values for some of the parameters' symbols, in terms of the others.
Solution likely_sizes(const Function& function) {
  const Shape differences = doubtful_differences(function);
  std::vector<Dim> known;
  for (const Parameter& parameter : function.parameters) {
    const Type& type = function.type_of(parameter.value);
    if (type.as<TensorType>() != nullptr) collect_symbols(type, known);
  }
  Solution solution;
  for (size_t before = SIZE_MAX; before != solution.size();) {
    before = solution.size();
    for (const Dim& difference : differences) {
      const auto found = solve(substitute(difference, as_map(solution)), known);
      if (!found) continue;
      for (auto& earlier : solution) earlier.second = substitute(earlier.second, found->first, found->second);
      solution.push_back(*found);
    }
  }
  return solution;
}

/// Copies a function that may call its fallback as one that always does, so that it gains no third body.
class FallbackChooser : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value rewrite(const Binding& binding, const Values& args) override {
    const auto calls_fallback = [&](const Binding& inner) {
      return inner.as<node::Call>() != nullptr &&
             b.module().functions[inner.as<node::Call>()->function].is_fallback;
    };
    const auto* branch = binding.as<node::If>();
    if (source.has_loose_inputs && branch != nullptr &&
        std::ranges::any_of(branch->otherwise.bindings, calls_fallback))
      return rewrite_block(branch->otherwise);
    return copy(binding, args);
  }
};

/// The function's body twice, on `args`: with the sizes that `solution` gives, and with any.
Value both_bodies(const Function& function, Solution solution, Builder& b, const Values& args) {
  Solution renamed;
  for (size_t i = 0; i < args.size(); ++i) {
    const auto* tensor = function.type_of(function.parameters[i].value).as<TensorType>();
    for (int axis = 0; tensor != nullptr && axis < tensor->rank(); ++axis)
      renamed.emplace_back(tensor->shape[axis], b.shape(args[i])[axis]);
  }
  Dim holds = 1;
  for (auto& [symbol, value] : solution) {
    symbol = substitute(symbol, as_map(renamed));
    value = substitute(value, as_map(renamed));
    holds = holds && equal(symbol, value);
  }
  const Value test = core::cast(b, b.from_dim(holds), DType::Bool);
  Block likely = b.block([&] {
    Values exact = args;
    for (Value& arg : exact) {
      if (b.type(arg).as<TensorType>() != nullptr)
        arg = core::reshape(b, arg, substitute(b.shape(arg), as_map(solution)));
    }
    return Rewriter(function, b).rewrite_body(exact);
  });
  Block general = b.block([&] { return FallbackChooser(function, b).rewrite_body(args); });
  Location place = b.location();
  place.remark =
      "The body follows twice: first for when sizes that broadcast together are equal, which is faster, and "
      "then for any sizes.";
  b.set_location(place);
  return b.branch(test, std::move(likely), std::move(general));
}

}  // namespace

void specialize_on_likely_sizes(Module& module) {
  for (Function& function : module.functions) {
    if (function.is_fallback || !has_binding(function, is_heavy_call)) continue;
    const Solution solution = likely_sizes(function);
    if (solution.empty()) continue;
    Builder builder(module);
    Function rewritten = Rewriter(function, builder).rewrite_function([&](const Values& args) {
      return both_bodies(function, solution, builder, args);
    });
    function = std::move(rewritten);
  }
}

}  // namespace relay::compiler
