#include "compiler/onnx/unify.h"

#include <algorithm>

#include "compiler/onnx/containers.h"
#include "compiler/onnx/ranks.h"

namespace relay::compiler::onnx {
namespace {

Type unify_ranks(Module& module, std::vector<TensorType> cases, const std::vector<TensorType>& others) {
  if (cases.empty() || others.empty() || cases[0].dtype != others[0].dtype) return {};
  for (const TensorType& other : others) {
    const auto place = std::ranges::lower_bound(cases, other.rank(), {}, &TensorType::rank);
    if (place != cases.end() && place->rank() == other.rank()) {
      *place = *join(*place, other).as<TensorType>();
    } else {
      cases.insert(place, other);
    }
  }
  return open_rank_type(module, cases);
}

/// Without a module, no rank can be opened.
Type unify_in(Module* module, const Type& a, const Type& b) {
  if (Type both = join(a, b)) return both;
  for (const Container kind : {Container::Optional, Container::Sequence}) {
    if (!is_container(a, kind) && !is_container(b, kind)) continue;
    // A plain value stands for an optional that holds it.
    if (kind == Container::Sequence && is_container(a, kind) != is_container(b, kind)) return {};
    const auto content_of = [&](const Type& type) {
      return is_container(type, kind) ? content_type(type) : type;
    };
    const Type first = content_of(a);
    const Type second = content_of(b);
    const Type content = !first ? second : !second ? first : unify_in(module, first, second);
    return content ? with_content(is_container(a, kind) ? a : b, content) : Type();
  }
  return module != nullptr ? unify_ranks(*module, rank_cases(a), rank_cases(b)) : Type();
}

Var coerce_items(Var sequence, const Type& type) {
  Builder& b = sequence.builder();
  const auto appended = [&](Var front, Var item) {
    return filled_container(type, {front, coerce(item, content_type(type))});
  };
  if (const auto items = known_items(sequence)) {
    Var result = empty_container(b, type);
    for (const Var item : *items) result = appended(result, item);
    return result;
  }
  const Type given = sequence.type();
  const Value convert = b.lambda({&given, 1}, type, [&](Value self, const Values& parameters) {
    return match_container(
        {b, parameters[0]}, [&] { return empty_container(b, type); },
        [&](const Values& fields) { return appended({b, b.apply(self, {fields[0]})}, {b, fields[1]}); });
  });
  return sequence.with(b.apply(convert, {sequence}));
}

Type host_type(Module& module, const Type& type) {
  if (has_open_rank(type)) return open_rank_type(module, rank_cases(type), true);
  return map_children(type, [&](const Type& child) { return host_type(module, child); });
}

}  // namespace

Type unify(Module& module, const Type& a, const Type& b) { return unify_in(&module, a, b); }

bool ranks_agree(const Type& a, const Type& b) { return static_cast<bool>(unify_in(nullptr, a, b)); }

Var coerce(Var value, const Type& type) {
  const Type given = value.type();
  if (!type.as<DataType>() || join(given, type)) return value;
  if (has_open_rank(type)) return with_open_rank(value, type);
  const auto present = [&](Var content) {
    return filled_container(type, {coerce(content, content_type(type))});
  };
  const bool is_optional = is_container(type, Container::Optional);
  if (is_optional && !is_container(given, Container::Optional)) return present(value);
  const auto empty = [&] { return empty_container(value.builder(), type); };
  if (!content_type(given)) return empty();
  if (!is_optional) return coerce_items(value, type);
  return match_container(value, empty, [&](const Values& fields) { return present(value.with(fields[0])); });
}

Var for_host(Module& module, Var value) { return coerce(value, host_type(module, value.type())); }

}  // namespace relay::compiler::onnx
