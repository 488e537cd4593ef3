// Exporters take most lengths from other shapes. Writing each as "the input's if this is 0" would hide which
// are equal, and fusion needs to know that. So the choice is left out where it provably cannot matter, and
// otherwise presumed not to.

#include "compiler/onnx/reshape.h"

#include <algorithm>

#include "compiler/onnx/sizes.h"
#include "compiler/ops/movement/inferred_length.h"

namespace relay::compiler::onnx {
namespace {

/// The proof tries each set of symbols that may be 0.
constexpr size_t kMostSymbolsTried = 6;

/// The lengths once each 0 has been replaced.
Shape with_copies(Shape wanted, const Shape& input) {
  for (size_t i = 0; i < std::min(wanted.size(), input.size()); ++i)
    wanted[i] = select(equal(wanted[i], 0), input[i], wanted[i]);
  return wanted;
}

/// Whether copying changes `wanted` only into shapes that cannot hold the input.
bool copying_only_fails(const Shape& wanted, const Shape& input) {
  std::vector<Dim> symbols;
  for (const Dim& length : joined(wanted, input)) collect_symbols(length, symbols);
  const auto is_size = [](const Dim& symbol) { return symbol.bounds().low >= 0; };
  if (symbols.size() > kMostSymbolsTried || !std::ranges::all_of(symbols, is_size)) return false;
  for (unsigned zeros = 0; zeros < 1U << symbols.size(); ++zeros) {
    const SymbolMap zero_or_positive = [&](const Dim& symbol) {
      return (zeros >> (std::ranges::find(symbols, symbol) - symbols.begin())) & 1 ? Dim(0) : symbol + 1;
    };
    const Shape from = substitute(input, zero_or_positive);
    const Shape plain = substitute(wanted, zero_or_positive);
    const Shape copied = with_copies(plain, from);
    const auto is_given = [](const Dim& length) { return provably(length >= 0); };
    if (copied != plain &&
        (!std::ranges::all_of(copied, is_given) || equal(product(copied), product(from)) != 0))
      return false;
  }
  return true;
}

/// `wanted`, without the zeros that copy an axis.
Shape resolve_zeros(const NodeCall& call, const Shape& wanted, const Shape& input) {
  Shape resolved = wanted;
  std::vector<size_t> doubtful;
  for (size_t i = 0; i < std::min(wanted.size(), input.size()); ++i) {
    if (wanted[i] == 0) resolved[i] = input[i];
    if (resolved[i] != input[i] && equal(wanted[i], 0) != 0) doubtful.push_back(i);
  }
  const bool only_fails = !doubtful.empty() && copying_only_fails(resolved, input);
  for (const size_t i : doubtful) {
    const Dim stays = !equal(wanted[i], 0) || equal(input[i], 0);
    if (only_fails) {
      call.b.require(stays, "cannot reshape {} to {}, where a 0 copies the input's length", input, wanted);
    } else if (!call.presume(stays)) {
      resolved[i] = select(equal(wanted[i], 0), input[i], wanted[i]);
    }
  }
  return resolved;
}

}  // namespace

Var reshape_node(const NodeCall& call) {
  Builder& b = call.b;
  const Var x = call.input(0);
  const Shape wanted = call.required_dims("shape", 1);
  const Shape resolved = call.flag("allowzero") ? wanted : resolve_zeros(call, wanted, x.shape());
  Shape shape = resolved;
  Shape is_inferred(shape.size(), 0);
  Dim inferred_count = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool is_likely_size = !wanted[i].is_constant() && is_made_of_sizes(wanted[i]);
    if (provably(wanted[i] >= 0) || (is_likely_size && call.presume(wanted[i] >= 0))) continue;
    b.require(wanted[i] >= -1, "cannot reshape {} to {}", x.shape(), wanted);
    is_inferred[i] = equal(wanted[i], -1);
    inferred_count = inferred_count + is_inferred[i];
    shape[i] = select(is_inferred[i], 1, max(shape[i], 0));
  }
  b.require(inferred_count <= 1, "cannot reshape to {}, which has more than one -1", wanted);
  const Dim rest = inferred_count == 0 ? 0 : inferred_length(x.shape(), shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] = select(is_inferred[i], rest, shape[i]);
    const bool is_chosen = resolved[i] != wanted[i] && wanted[i] != 0;
    if (is_chosen && provably(shape[i] >= 0)) shape[i] = b.named(shape[i]);
  }
  return x.reshape(shape);
}

}  // namespace relay::compiler::onnx
