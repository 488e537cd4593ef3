#include "compiler/types/convert.h"

#include <algorithm>

#include "compiler/types/terms.h"

namespace relay::compiler::types {
namespace {

/// A data type may hold itself at ever new types, and would need a converter for each.
constexpr size_t kMaxNestedConverters = 32;
constexpr int kMaxConverters = 4096;

/// Whether every value of type `from` can be used as a `to` as it is.
bool fits(const Type& from, const Type& to) {
  if (const auto* tensor = to.as<TensorType>()) {
    const auto* given = from.as<TensorType>();
    return given && given->dtype == tensor->dtype &&
           std::ranges::equal(given->shape, tensor->shape,
                              [](const Dim& a, const Dim& b) { return a == b || b.is_any(); });
  }
  if (const auto* tuple = to.as<TupleType>()) {
    return from.as<TupleType>() && std::ranges::equal(from.as<TupleType>()->fields, tuple->fields, fits);
  }
  if (const auto* data = to.as<DataType>()) {
    const auto* given = from.as<DataType>();
    return given && given->name == data->name && std::ranges::equal(given->arguments, data->arguments, fits);
  }
  // Parameters must be the same, or a branch that joined two closures would widen them.
  if (const auto* function = to.as<FunctionType>()) {
    const auto* given = from.as<FunctionType>();
    return given && given->parameters == function->parameters && fits(given->result, function->result);
  }
  return from == to;
}

class Converter {
 public:
  Converter(Builder& builder, std::string_view what) : builder_(builder), what_(what) {}

  Value convert(Value value, const Type& to) {
    const Type from = builder_.type(value);
    if (fits(from, to)) return value;
    if (!compatible(from, to) || to.as<RefType>()) {
      fail("{} is {}, but must be {}", what_, to_string(from), to_string(to));
    }
    if (holds_only_tensors(to)) return builder_.refine(value, to, what_);
    if (const auto* tuple = to.as<TupleType>())
      return builder_.tuple(convert_all(builder_.fields(value), tuple->fields));
    if (const auto* function = to.as<FunctionType>()) return wrap(value, *function);
    return builder_.apply(copier(from, to), {value});
  }

 private:
  struct Copier {
    Type from;
    Type to;
    Value closure;
  };

  Values convert_all(Values values, const std::vector<Type>& types) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = convert(values[i], types[i]);
    return values;
  }

  Value wrap(Value closure, const FunctionType& to) {
    const Type from = builder_.type(closure);
    return builder_.lambda(to.parameters, to.result, [&](Value, const Values& args) {
      return convert(builder_.apply(closure, convert_all(args, from.as<FunctionType>()->parameters)),
                     to.result);
    });
  }

  Value copier(const Type& from, const Type& to) {
    for (const Copier& outer : open_) {
      if (outer.from == from && outer.to == to) return outer.closure;
    }
    check_size(to);
    if (open_.size() == kMaxNestedConverters || ++copiers_ > kMaxConverters) {
      fail("{} must have the very lengths of {}, as its type is too intricate to check", what_,
           to_string(open_.empty() ? to : open_[0].to));
    }
    return builder_.lambda(std::span(&from, 1), to, [&](Value self, const Values& args) {
      open_.push_back({from, to, self});
      const Value result = copy(args[0], *to.as<DataType>());
      open_.pop_back();
      return result;
    });
  }

  Value copy(Value value, const DataType& to) {
    const Module& module = builder_.module();
    const int type = *module.find_type(to.name);
    std::vector<Clause> clauses;
    for (int i = 0; i < std::ssize(module.types[type].constructors); ++i) {
      const ConstructorId constructor{type, i};
      const std::vector<Type> types = module.field_types(constructor, to);
      const Pattern pattern{Pattern::Kind::Constructor,
                            {},
                            constructor,
                            std::vector<Pattern>(types.size(), {Pattern::Kind::Variable})};
      clauses.push_back(builder_.clause(value, pattern, [&](const Values& fields) {
        return builder_.construct(constructor, to, convert_all(fields, types));
      }));
    }
    if (clauses.empty()) fail("{} must be exactly {}", what_, to_string(to));
    return builder_.match(value, std::move(clauses), true);
  }

  Builder& builder_;
  std::string_view what_;
  std::vector<Copier> open_;
  int copiers_ = 0;
};

}  // namespace

bool holds_only_tensors(const Type& type) {
  const auto* tuple = type.as<TupleType>();
  return tuple ? std::ranges::all_of(tuple->fields, holds_only_tensors) : type.as<TensorType>() != nullptr;
}

Value convert(Builder& builder, Value value, const Type& to, std::string_view what) {
  return Converter(builder, what).convert(value, to);
}

}  // namespace relay::compiler::types
