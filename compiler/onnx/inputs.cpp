#include "compiler/onnx/inputs.h"

#include <set>

#include "compiler/onnx/containers.h"
#include "compiler/support/limits.h"
#include "runtime/wording.h"

namespace relay::compiler::onnx {
namespace {

std::string quoted_list(const std::set<std::string>& names) {
  if (names.empty()) return "none";
  return comma_separated(names, [](const std::string& name) { return "'" + name + "'"; });
}

/// ONNX Runtime does not hold the tensors in a container to their declared lengths.
Type without_lengths(const Type& type) {
  return map_dims(type, [](const Dim&) { return Dim::any(); });
}

void check_rank(size_t rank) {
  if (rank > kMaxRank) fail("it has {} axes, and the limit is {}", rank, kMaxRank);
}

std::set<std::string_view> initialized_names(const Graph& graph) {
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : graph.initializers) names.insert(name);
  return names;
}

/// Turns the graph's inputs into parameters, under the user's options.
class Signature {
 public:
  Signature(Module& module, const OnnxOptions& options) : module_(module), options_(options) {}

  /// Null for each input that has an initializer.
  Vars declare(Builder& b, const Graph& graph) {
    const std::set<std::string_view> initialized = initialized_names(graph);
    std::set<std::string> names;
    Vars inputs;
    for (const Declaration& input : graph.inputs) {
      inputs.emplace_back();
      if (initialized.contains(input.name)) continue;
      if (!names.insert(input.name).second) fail("two inputs are called '{}'", input.name);
      inputs.back() = {b, b.parameter(type_of(input), input.name)};
    }
    for (const auto& [name, shape] : options_.input_shapes) {
      if (!names.contains(name))
        fail("a shape is given for '{}', but the inputs are: {}", name, quoted_list(names));
    }
    for (const auto& [name, length] : options_.dims) {
      if (!axis_names_.contains(name)) {
        fail("a value is given for the dimension '{}', but the inputs' named dimensions are: {}", name,
             quoted_list(axis_names_));
      }
    }
    return inputs;
  }

 private:
  Type type_of(const Declaration& input) try {
    return type_of(input.name, input.type);
  } catch (const Error& error) {
    fail("input '{}': {}", input.name, error.what());
  }

  Type type_of(const std::string& name, const DeclaredType& type) {
    using Kind = DeclaredType::Kind;
    if (type.kind == Kind::Other) fail("only tensors, sequences and optionals are supported");
    if (type.kind == Kind::Tensor) return TensorType{dtype_of(type.element), shape_of(name, type)};
    const Container kind = type.kind == Kind::Sequence ? Container::Sequence : Container::Optional;
    return container_type(module_, kind, without_lengths(type_of(name, *type.content)));
  }

  Shape shape_of(const std::string& name, const DeclaredType& type) {
    const auto given = options_.input_shapes.find(name);
    const bool is_given = given != options_.input_shapes.end();
    if (!type.shape) {
      if (is_given) return given->second;
      const auto rank = options_.overrides.ranks.find(name);
      if (rank == options_.overrides.ranks.end())
        fail("the model does not declare its rank: give one, as in --input-shapes \"{}:[?,?]\"", name);
      check_rank(rank->second);
      Shape unknown(rank->second, Dim::any());
      return unknown;
    }
    check_rank(type.shape->size());
    Shape shape;
    for (const DeclaredType::Axis& axis : *type.shape) shape.push_back(length_of(axis));
    if (!is_given) return shape;
    if (given->second.size() != shape.size()) {
      fail("the shape {} is given, but the model declares {}", to_string(given->second), to_string(shape));
    }
    for (size_t i = 0; i < shape.size(); ++i) {
      const bool keeps_name = given->second[i].is_any() && !(*type.shape)[i].name.empty();
      if (!keeps_name) shape[i] = given->second[i];
    }
    return shape;
  }

  Dim length_of(const DeclaredType::Axis& axis) {
    if (axis.length >= 0) return axis.length;
    // Some exporters give every unknown axis one of these names, and do not mean that they are equal.
    if (axis.name.empty() || axis.name == "?" || axis.name == "None" || axis.name == "-1") return Dim::any();
    axis_names_.insert(axis.name);
    if (const auto given = options_.dims.find(axis.name); given != options_.dims.end()) {
      if (given->second < 0) fail("the dimension '{}' cannot be {}", axis.name, given->second);
      return given->second;
    }
    if (options_.is_exported) return Dim::size(axis.name);
    return symbols_.try_emplace(axis.name, Dim::size(axis.name)).first->second;
  }

  Module& module_;
  const OnnxOptions& options_;
  std::set<std::string> axis_names_;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

Vars declare_inputs(Builder& b, Module& module, const Graph& graph, const OnnxOptions& options) {
  return Signature(module, options).declare(b, graph);
}

std::vector<std::string> unranked_inputs(const Graph& graph, const OnnxOptions& options) {
  const std::set<std::string_view> initialized = initialized_names(graph);
  std::vector<std::string> names;
  for (const auto& [name, type] : graph.inputs) {
    const DeclaredType& inner = type.innermost();
    const bool is_given = options.input_shapes.contains(name) || options.overrides.ranks.contains(name);
    if (inner.kind == DeclaredType::Kind::Tensor && !inner.shape && !is_given && !initialized.contains(name))
      names.push_back(name);
  }
  return names;
}

Vars with_equal_names(Vars inputs, std::vector<Dim>& conditions) {
  std::map<std::string, Dim> first_with_name;
  for (Var& input : inputs) {
    if (!input || !input.type().as<TensorType>()) continue;
    Shape shape = input.shape();
    for (Dim& length : shape) {
      if (!length.is_symbol() || length.atom()->name.empty()) continue;
      const Dim& first = first_with_name.try_emplace(length.atom()->name, length).first->second;
      if (length != first) conditions.push_back(equal(length, first));
      length = first;
    }
    input = input.reshape(shape);
  }
  return inputs;
}

}  // namespace relay::compiler::onnx
