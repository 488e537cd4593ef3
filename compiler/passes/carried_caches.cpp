#include "compiler/passes/carried_caches.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/ir/var.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

/// Calls are followed this deep.
constexpr int kMaxCallsToCache = 4;

std::optional<int> growing_axis_within(const Module& module, const Function& function, Value tensor,
                                       int calls) {
  const auto* type = function.type_of(tensor).as<TensorType>();
  if (type == nullptr || constant_shape(type->shape)) return std::nullopt;
  std::unordered_set<int> aliases = {tensor.id};
  std::optional<int> found;
  for_each_binding(function.body, [&](const Binding& binding) {
    const auto is_alias = [&](Value arg) { return aliases.contains(arg.id); };
    const auto alias = std::ranges::find_if(binding.args, is_alias);
    if (found || alias == binding.args.end()) return;
    if (as_op(binding, CoreOp::Reshape) != nullptr || as_op(binding, CoreOp::Cast) != nullptr) {
      if (function.type_of(binding.result).as<TensorType>()->rank() == type->rank())
        aliases.insert(binding.result.id);
    } else if (as_op(binding, CoreOp::Concat) != nullptr && alias == binding.args.begin()) {
      const int axis = normalize_axis(attrs_of(binding).integer("axis"), type->rank());
      if (!type->shape[axis].is_constant()) found = axis;
    } else if (const auto* call = binding.as<node::Call>(); call != nullptr && calls > 0) {
      const Function& callee = module.functions[call->function];
      if (&callee != &function && !callee.is_fallback)
        found = growing_axis_within(module, callee, callee.parameters[alias - binding.args.begin()].value,
                                    calls - 1);
    }
  });
  return found;
}

Values fields_or_self(Builder& b, Value value) {
  return b.type(value).as<TupleType>() != nullptr ? b.fields(value) : Values{value};
}

}  // namespace

std::optional<int> growing_axis(const Module& module, const Function& function, Value tensor) {
  return growing_axis_within(module, function, tensor, kMaxCallsToCache);
}

Shape with_axis_first(Shape shape, int axis) {
  std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  return shape;
}

Value CarriedCaches::unpack(Stored stored, DType dtype) {
  const Value tensor = Var(b_, stored.tensor).move_axis(0, stored.axis).cast(dtype);
  forms_.insert_or_assign(tensor.id, stored);
  return tensor;
}

Value CarriedCaches::pack(Value tensor, int axis, DType dtype) {
  const Stored* stored = find(tensor);
  const bool has_form = stored != nullptr && stored->axis == axis;
  return (has_form ? Var(b_, stored->tensor) : Var(b_, tensor).move_axis(axis, 0)).cast(dtype);
}

const CarriedCaches::Stored* CarriedCaches::find(Value tensor) const {
  const auto found = forms_.find(tensor.id);
  return found == forms_.end() ? nullptr : &found->second;
}

CacheRewriter::CacheRewriter(const Function& source, Builder& builder, CarriedCaches& caches)
    : Rewriter(source, builder), caches(caches) {
  caches.inlined_.insert(&source);
}

Value CacheRewriter::rewrite(const Binding& binding, const Values& args) {
  if (const auto* branch = binding.as<node::If>(); branch != nullptr && !b.known_integers(args[0]))
    return rewrite_branch(*branch, args[0]);
  if (const auto* scalar = binding.as<node::ScalarValue>(); scalar != nullptr && !b.known_dims(args[0])) {
    copy(binding, args);
    caches.computed_.insert(mapped(scalar->symbol));
    return {};
  }
  if (std::ranges::none_of(args, [&](Value arg) { return caches.find(arg) != nullptr; }))
    return copy(binding, args);
  if (const auto* call = binding.as<node::Call>()) {
    const Function& callee = b.module().functions[call->function];
    const bool may_inline = !callee.is_fallback && !caches.inlined_.contains(&callee);
    return may_inline ? inline_call(callee, args) : copy(binding, viewed_here(args));
  }
  if (caches.find(args[0]) == nullptr) return copy(binding, viewed_here(args));

  const auto [stored, axis] = *caches.find(args[0]);
  if (as_op(binding, CoreOp::Reshape) != nullptr) {
    const Shape shape = substitute(attrs_of(binding).dims("shape"), symbols());
    if (only_renames(b.shape(args[0]), shape)) return renamed(args[0], shape);
  } else if (as_op(binding, CoreOp::Cast) != nullptr) {
    const DType dtype = attrs_of(binding).dtype("dtype");
    if (dtype == b.dtype(stored) || dtype == widened(b.dtype(stored)))
      return caches.unpack({stored, axis}, dtype);
  } else if (as_op(binding, CoreOp::Concat) != nullptr && args.size() == 2 &&
             normalize_axis(attrs_of(binding).integer("axis"), b.rank(stored)) == axis) {
    // The plain call comes first, so that errors show the program's own axes.
    copy(binding, args);
    return caches.unpack({core::concat(b, {stored, caches.pack(args[1], axis, b.dtype(stored))}, 0), axis},
                         b.dtype(args[0]));
  }
  return copy(binding, viewed_here(args));
}

/// A view that was made outside a branch would be stored there, even if the run does not take the branch.
Values CacheRewriter::viewed_here(Values args) {
  for (Value& arg : args) {
    if (const CarriedCaches::Stored* stored = caches.find(arg)) arg = caches.unpack(*stored, b.dtype(arg));
  }
  return args;
}

/// Whether a reshape leaves each axis its length. That is sure if it changes only one. Otherwise each new
/// length must be a constant or that of some tensor's axis, which the program has found to be the same.
bool CacheRewriter::only_renames(const Shape& from, const Shape& to) const {
  if (from.size() != to.size()) return false;
  int changed = 0;
  bool are_names = true;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == to[axis]) continue;
    ++changed;
    const bool is_name =
        to[axis].is_constant() || (to[axis].is_symbol() && !caches.computed_.contains(to[axis]) &&
                                   std::ranges::count(from, to[axis]) == 0);
    are_names = are_names && is_name && !(from[axis].is_constant() && to[axis].is_constant());
  }
  return changed <= 1 || are_names;
}

Value CacheRewriter::renamed(Value cache, const Shape& shape) {
  const auto [stored, axis] = *caches.find(cache);
  const Shape from = b.shape(cache);
  for (size_t i = 0; i < shape.size(); ++i) {
    b.require(equal(from[i], shape[i]) || equal(product(from), 0), "a cache of shape {} cannot become {}",
              from, shape);
  }
  return caches.unpack({core::reshape(b, stored, with_axis_first(shape, axis)), axis}, b.dtype(cache));
}

/// A result that is a cache in either arm leaves both in its stored form.
Value CacheRewriter::rewrite_branch(const node::If& branch, Value condition) {
  const Location location = b.location();
  struct Form {
    int axis;
    DType stored;
    DType seen;
  };
  std::vector<std::optional<Form>> forms;
  const auto build = [&](const Block& block) {
    return b.block([&] {
      const Value result = rewrite_block(block);
      const Values fields = fields_or_self(b, result);
      forms.resize(fields.size());
      for (size_t i = 0; i < fields.size(); ++i) {
        if (const CarriedCaches::Stored* stored = caches.find(fields[i]); stored != nullptr && !forms[i])
          forms[i] = {stored->axis, b.dtype(stored->tensor), b.dtype(fields[i])};
      }
      return result;
    });
  };
  Block then = build(branch.then);
  Block otherwise = build(branch.otherwise);
  b.set_location(location);
  // Packing the result of a loop's next turn would make its call no tail call.
  const auto loops = [&] {
    bool found = false;
    for (const Block* arm : {&branch.then, &branch.otherwise}) {
      for_each_binding(*arm, [&](const Binding& binding) {
        const auto* call = binding.as<node::Call>();
        found = found || (call != nullptr && b.module().functions[call->function].name == source.name);
      });
    }
    return found;
  };
  if (std::ranges::none_of(forms, &std::optional<Form>::has_value) || loops())
    return b.branch(condition, std::move(then), std::move(otherwise));

  const auto converted = [&](Value whole, const std::function<Value(Value, const Form&)>& convert) {
    Values fields = fields_or_self(b, whole);
    for (size_t i = 0; i < fields.size(); ++i) {
      if (forms[i]) fields[i] = convert(fields[i], *forms[i]);
    }
    return b.type(whole).as<TupleType>() != nullptr ? b.tuple(std::move(fields)) : fields[0];
  };
  const auto packed = [&](Block arm) {
    return b.block([&] {
      return converted(b.splice(std::move(arm)), [&](Value field, const Form& form) {
        return caches.pack(field, form.axis, form.stored);
      });
    });
  };
  then = packed(std::move(then));
  otherwise = packed(std::move(otherwise));
  return converted(
      b.branch(condition, std::move(then), std::move(otherwise)),
      [&](Value field, const Form& form) { return caches.unpack({field, form.axis}, form.seen); });
}

Value CacheRewriter::inline_call(const Function& callee, Values args) {
  for (size_t i = 0; i < args.size(); ++i) {
    const Value refined = b.refine(args[i], erase_symbols(callee.parameters[i].type),
                                   fmt::format("argument {} of @{}", i + 1, callee.name));
    args[i] =
        refined != args[i] && caches.find(args[i]) != nullptr ? renamed(args[i], b.shape(refined)) : refined;
  }
  return CacheRewriter(callee, b, caches).rewrite_body(args);
}

}  // namespace relay::compiler
