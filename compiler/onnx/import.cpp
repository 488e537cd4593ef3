#include "compiler/onnx/import.h"

#include <set>

#include "compiler/onnx/check_support.h"
#include "compiler/onnx/containers.h"
#include "compiler/onnx/external_data.h"
#include "compiler/onnx/graph_importer.h"
#include "compiler/support/limits.h"
#include "runtime/file.h"
#include "runtime/wording.h"

namespace relay::compiler {
namespace onnx {
namespace {

std::string quoted_list(const std::set<std::string>& names) {
  if (names.empty()) return "none";
  return comma_separated(names, [](const std::string& name) { return "'" + name + "'"; });
}

/// Turns the graph's inputs into parameters, under the user's options.
class Signature {
 public:
  Signature(Module& module, const OnnxOptions& options) : module_(module), options_(options) {}

  /// Null for each input that has an initializer.
  Vars declare(Builder& b, const Graph& graph) {
    std::set<std::string_view> initialized;
    for (const auto& [name, tensor] : graph.initializers) initialized.insert(name);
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
    return container_type(module_, kind, type_of(name, *type.content));
  }

  Shape shape_of(const std::string& name, const DeclaredType& type) {
    const auto given = options_.input_shapes.find(name);
    const bool is_given = given != options_.input_shapes.end();
    if (!type.shape) {
      if (!is_given)
        fail("the model does not declare its rank: give one, as in --input-shapes \"{}:[?,?]\"", name);
      return given->second;
    }
    if (type.shape->size() > kMaxRank)
      fail("it has {} axes, and the limit is {}", type.shape->size(), kMaxRank);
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
    return symbols_.try_emplace(axis.name, Dim::size(axis.name)).first->second;
  }

  Module& module_;
  const OnnxOptions& options_;
  std::set<std::string> axis_names_;
  std::map<std::string, Dim> symbols_;
};

void check_declared_ranks(const Graph& graph, const Vars& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, declared] = graph.outputs[i];
    if (declared.shape && outputs[i].rank() != std::ssize(*declared.shape)) {
      fail("the output '{}' would have the shape {}, but is declared with rank {}", name,
           to_string(outputs[i].shape()), declared.shape->size());
    }
  }
}

Function build_function(Module& module, const std::string& name, const Model& model, const Location& location,
                        const OnnxOptions& options, bool trust_output_ranks) {
  Builder b(module);
  b.set_location(location);
  const Vars inputs = Signature(module, options).declare(b, model.graph);
  const Vars results =
      import_graph(b, module, model, location.source->name, inputs, [&](const Vars& outputs) {
        if (trust_output_ranks) check_declared_ranks(model.graph, outputs);
        return outputs;
      });
  b.set_location(location);
  Function function = b.finish(name, results.size() == 1 ? results.front() : b.tuple(to_values(results)));
  function.exported = true;
  function.location = location;
  for (const auto& output : model.graph.outputs) function.output_names.push_back(output.name);
  return function;
}

/// Declared output shapes are often wrong, so they are only the last way to choose between branches.
Function build_function(Module& module, const std::string& name, const Model& model, const Location& location,
                        const OnnxOptions& options) {
  for (const bool trust_output_ranks : {false, true}) {
    try {
      return build_function(module, name, model, location, options, trust_output_ranks);
    } catch (const BranchesDiffer& differ) {
      if (!trust_output_ranks) continue;
      fail_at(differ.location, "{}\nan output has one rank: --input-shapes or --dim may settle the condition",
              differ.cause);
    }
  }
  internal_error("the last attempt returns or throws");
}

FunctionId add_model(Module& module, const std::string& name, const std::string& source,
                     const std::function<Model()>& read, const OnnxOptions& options) {
  // The executable keeps its nodes' locations, and must not depend on the model's folder.
  const Location location{std::make_shared<Source>(source.substr(source.rfind('/') + 1))};
  return at_place({std::make_shared<Source>(source)}, [&] {
    if (module.find_function(name)) fail("there is already a function @{}", name);
    const Model model = read();
    check_support(model);
    if (model.graph.outputs.empty()) fail("the graph has no outputs");
    module.functions.push_back(build_function(module, name, model, location, options));
    return static_cast<FunctionId>(module.functions.size()) - 1;
  });
}

}  // namespace
}  // namespace onnx

FunctionId import_onnx_file(Module& module, const std::string& name, const std::string& path,
                            const OnnxOptions& options) {
  Ref<Storage> file = load_bytes(path);
  refuse_mistaken_file(path, as_text(*file));
  const auto read = [&] {
    const Ref<Storage> freed_once_read = std::move(file);
    onnx::ExternalData external_data(path);
    return onnx::read_model(as_text(*freed_once_read), external_data);
  };
  return onnx::add_model(module, name, path, read, options);
}

FunctionId import_onnx_bytes(Module& module, const std::string& name, std::string_view bytes,
                             const OnnxOptions& options) {
  const auto read = [&] {
    onnx::ExternalData none(std::nullopt);
    return onnx::read_model(bytes, none);
  };
  return onnx::add_model(module, name, "ONNX model", read, options);
}

}  // namespace relay::compiler
