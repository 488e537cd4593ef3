// Shapes, and sizes as text.

#include <fmt/core.h>

#include "compiler/shape/dim.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace {

std::string_view call_name(AtomKind kind) {
  switch (kind) {
    case AtomKind::FloorDiv: return "floor_div";
    case AtomKind::FloorMod: return "floor_mod";
    case AtomKind::Min: return "min";
    case AtomKind::Max: return "max";
    case AtomKind::Less: return "less";
    case AtomKind::Equal: return "equal";
    case AtomKind::Select: return "select";
    default: return "broadcast";
  }
}

std::string atom_text(const AtomRef& atom, const SymbolNamer& name) {
  if (atom->kind == AtomKind::Any) return "?";
  if (atom->kind != AtomKind::Symbol)
    return std::string(call_name(atom->kind)) + to_string(atom->operands, name);
  if (name) return name(Dim::from_atom(atom));
  return atom->name.empty() ? "?" : atom->name;
}

void append_signed(std::string& text, int64_t coefficient, const std::string& factors) {
  const bool negative = coefficient < 0 && coefficient != INT64_MIN;
  if (!text.empty()) {
    text += negative ? " - " : " + ";
  } else if (negative) {
    text += "-";
  }
  const int64_t magnitude = negative ? -coefficient : coefficient;
  if (factors.empty()) {
    text += std::to_string(magnitude);
  } else {
    text += magnitude == 1 ? factors : fmt::format("{} * {}", magnitude, factors);
  }
}

}  // namespace

Dim product(std::span<const Dim> shape) {
  Dim result = 1;
  for (const Dim& dim : shape) result = result * dim;
  return result;
}

Dim linearize(std::span<const Dim> indices, std::span<const Dim> shape) {
  Dim offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + indices[axis];
  return offset;
}

Shape delinearize(const Dim& offset, std::span<const Dim> shape) {
  Shape indices(shape.size());
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1) ++first;
  Dim rest = offset;
  for (size_t axis = shape.size(); axis-- > first + 1;) {
    indices[axis] = floor_mod(rest, shape[axis]);
    rest = floor_div(rest, shape[axis]);
  }
  if (first < shape.size()) indices[first] = rest;
  return indices;
}

std::optional<std::vector<int64_t>> constant_shape(std::span<const Dim> shape) {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) return std::nullopt;
    sizes.push_back(dim.constant_term());
  }
  return sizes;
}

Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

std::string to_string(const Dim& dim, const SymbolNamer& name) {
  std::string text;
  for (const Term& term : dim.terms()) {
    std::string factors;
    for (const AtomRef& factor : term.factors)
      factors += (factors.empty() ? "" : " * ") + atom_text(factor, name);
    append_signed(text, term.coefficient, factors);
  }
  if (text.empty() || dim.constant_term() != 0) append_signed(text, dim.constant_term(), "");
  return text;
}

std::string to_string(std::span<const Dim> shape, const SymbolNamer& name) {
  return "(" + comma_separated(shape, [&](const Dim& dim) { return to_string(dim, name); }) + ")";
}

}  // namespace relay::compiler
