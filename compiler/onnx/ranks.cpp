#include "compiler/onnx/ranks.h"

#include <algorithm>

#include "compiler/onnx/containers.h"

namespace relay::compiler::onnx {
namespace {

constexpr std::string_view kOpenRankPrefix = "OnnxRanks";
constexpr std::string_view kHostRankPrefix = "OnnxOutputRanks";

ConstructorId constructor_for_rank(const Builder& b, const Type& type, int rank) {
  const std::vector<TensorType> cases = rank_cases(type);
  const auto found = std::ranges::find(cases, rank, &TensorType::rank);
  ensure(found != cases.end(), "a type has no case for a rank");
  return {b.module().find_type(type.as<DataType>()->name).value(), static_cast<int>(found - cases.begin())};
}

Var match_rank(Var value, const std::function<Value(Var tensor)>& body) {
  Builder& b = value.builder();
  std::vector<Clause> clauses;
  for (const TensorType& tensor : rank_cases(value.type())) {
    const Pattern pattern{.kind = Pattern::Kind::Constructor,
                          .constructor = constructor_for_rank(b, value.type(), tensor.rank()),
                          .fields = {{Pattern::Kind::Variable}}};
    clauses.push_back(b.clause(value, pattern, [&](const Values& fields) { return body({b, fields[0]}); }));
  }
  return value.with(b.match(value, std::move(clauses), true));
}

}  // namespace

bool has_open_rank(const Type& type) {
  const auto* data = type.as<DataType>();
  return data != nullptr &&
         (data->name.starts_with(kOpenRankPrefix) || data->name.starts_with(kHostRankPrefix));
}

std::vector<TensorType> rank_cases(const Type& type) {
  if (const auto* tensor = type.as<TensorType>()) return {*tensor};
  std::vector<TensorType> cases;
  if (has_open_rank(type)) {
    for (const Type& tensor : type.as<DataType>()->arguments) cases.push_back(*tensor.as<TensorType>());
  }
  return cases;
}

bool has_case(const Type& type, int rank) {
  return std::ranges::count(rank_cases(type), rank, &TensorType::rank) != 0;
}

Type open_rank_type(Module& module, const std::vector<TensorType>& cases, bool for_host) {
  TypeDefinition definition{.name = std::string(for_host ? kHostRankPrefix : kOpenRankPrefix),
                            .is_untagged = for_host};
  std::vector<Type> arguments;
  for (const TensorType& tensor : cases) {
    const std::string rank = std::to_string(tensor.rank());
    definition.name += "_" + rank;
    definition.type_parameters.push_back("A" + rank);
    definition.constructors.push_back({"OnnxRank" + rank, {TypeVariable{"A" + rank}}});
    arguments.push_back(erase_symbols(tensor));
  }
  define_type(module, definition);
  return DataType{definition.name, std::move(arguments)};
}

Var with_open_rank(Var value, const Type& type, std::string_view failure) {
  Builder& b = value.builder();
  value = with_known_rank(value);
  if (const Type given = value.type(); has_open_rank(given)) {
    if (given.as<DataType>()->name == type.as<DataType>()->name) return value;
    return match_rank(value, [&](Var tensor) { return with_open_rank(tensor, type, failure); });
  }
  if (!has_case(type, value.rank())) return {b, b.failure(Message("{}", failure), type)};
  return {b, b.construct(constructor_for_rank(b, type, value.rank()), *type.as<DataType>(), {value})};
}

Dim rank_of(Var value) {
  Builder& b = value.builder();
  return b.to_size(match_rank(value, [&](Var tensor) { return b.from_dim(tensor.rank()); }));
}

Var with_rank(Var value, int rank, std::string_view failure) {
  Builder& b = value.builder();
  const TensorType wanted = rank_cases(value.type())[constructor_for_rank(b, value.type(), rank).index];
  return match_rank(value, [&](Var tensor) {
    return tensor.rank() == rank ? tensor : b.failure(Message("{}", failure), wanted);
  });
}

Var with_known_rank(Var value) {
  const Binding* made = has_open_rank(value.type()) ? value.builder().definition(value) : nullptr;
  return made != nullptr && made->as<node::Construct>() ? value.with(made->args[0]) : value;
}

}  // namespace relay::compiler::onnx
