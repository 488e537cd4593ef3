// Fusion needs to know which lengths are equal, and ONNX promises less than exporters mean: axes of one name
// may differ, and any length in a Reshape may be a 0 that copies an axis. So the usual body presumes what is
// likely of the inputs' lengths. If it has presumed anything, a test of the arguments guards it, and a
// fallback that presumes nothing serves the other runs.

#include "compiler/onnx/model_function.h"

#include <algorithm>

#include "compiler/onnx/branches.h"
#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/ranks.h"
#include "compiler/onnx/unify.h"

namespace relay::compiler::onnx {
namespace {

Value as_result(Builder& b, const Vars& outputs) {
  return outputs.size() == 1 ? outputs.front() : b.tuple(to_values(outputs));
}

Vars given(Vars inputs) {
  std::erase_if(inputs, [](Var input) { return !input; });
  return inputs;
}

/// Halves the list at each step, so that the result is shallow however many inputs a model has.
Dim all_hold(std::span<const Dim> conditions) {
  if (conditions.size() == 1) return conditions.front();
  const size_t half = conditions.size() / 2;
  return all_hold(conditions.first(half)) && all_hold(conditions.subspan(half));
}

/// `type`, with the names that `usual` has for its lengths.
Type with_labels(const Type& type, const Type& usual) {
  const auto* tensor = type.as<TensorType>();
  const auto* labelled = usual.as<TensorType>();
  if (tensor == nullptr || labelled == nullptr) return type;
  Shape shape = tensor->shape;
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    if (!shape[axis].is_constant() && labelled->shape[axis].is_symbol()) shape[axis] = labelled->shape[axis];
  }
  return TensorType{tensor->dtype, std::move(shape)};
}

Var with_declared_rank(Var output, const Declaration& declaration) {
  const auto& declared = declaration.type.shape;
  if (!has_open_rank(output.type()) || !declared) return output;
  const int rank = static_cast<int>(declared->size());
  if (!has_case(output.type(), rank)) return output;
  return with_rank(
      output, rank,
      fmt::format("the output '{}' does not have its declared rank, {}", declaration.name, rank));
}

FunctionId add_function(Module& module, Function function) {
  module.functions.push_back(std::move(function));
  return static_cast<FunctionId>(module.functions.size()) - 1;
}

class FunctionMaker {
 public:
  FunctionMaker(Module& module, const std::string& name, const Model& model, const Location& location,
                const OnnxOptions& options)
      : module_(module), name_(name), model_(model), location_(location), options_(options), b_(module) {
    b_.set_location(location);
    inputs_ = declare_inputs(b_, module, model.graph, options);
    for (const Var input : given(inputs_)) collect_symbols(input.type(), input_symbols_);
  }

  Function make() && {
    Vars outputs = build_bodies();
    b_.set_location(location_);
    std::vector<Type> labelled;
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = options_.is_exported ? for_host(module_, outputs[i])
                                        : with_declared_rank(outputs[i], model_.graph.outputs[i]);
      labelled.push_back(
          with_labels(outputs[i].type(), usual_outputs_.empty() ? Type() : usual_outputs_[i].type()));
    }
    Function function = b_.finish(name_, as_result(b_, outputs));
    function.location = location_;
    for (const auto& output : model_.graph.outputs) function.output_names.push_back(output.name);
    if (options_.is_exported) {
      function.exported = function.has_loose_inputs = true;
      function.labelled_result = labelled.size() == 1 ? labelled.front() : TupleType{labelled};
    }
    return function;
  }

 private:
  Vars build_bodies() {
    Arm usual;
    try {
      usual = build_arm(b_, [&] {
        const auto presume = [this](const Dim& condition) { return this->presume(condition); };
        return import_graph(b_, module_, model_, with_equal_names(inputs_, presumed_),
                            {location_.source->name, presume});
      });
    } catch (const Error& error) {
      if (presumed_.empty() || !blames_shapes(error)) throw;
      try {
        return build_general(b_, inputs_);
      } catch (const Error&) {
        // The first error shows the lengths under their names.
      }
      throw;
    }
    usual_outputs_ = usual.results;
    b_.set_location(location_);
    b_.set_origin(nullptr);
    if (std::optional<Arm> other = fallback_arm()) {
      const Condition is_usual(b_, all_hold(presumed_));
      return join_arms(module_, is_usual.value, std::move(usual), *std::move(other));
    }
    b_.splice(std::move(usual.block));
    return usual.results;
  }

  /// None if nothing is presumed, or if the fallback cannot be built: the runs that need it then fail.
  std::optional<Arm> fallback_arm() {
    if (presumed_.empty()) return std::nullopt;
    try {
      return call_fallback();
    } catch (const Error& error) {
      b_.require(all_hold(presumed_),
                 "the model could not be compiled for axes of one name that differ, or are empty: {}",
                 error.what());
      return std::nullopt;
    }
  }

  /// The guard comes before the body, so it can test only the inputs' lengths.
  bool presume(const Dim& condition) {
    const auto is_input = [&](const AtomRef& symbol) {
      return std::ranges::count(input_symbols_, symbol.get(), &Dim::atom) != 0;
    };
    if (condition == 0 || !std::ranges::all_of(condition.symbols(), is_input)) return false;
    if (condition != 1 && std::ranges::count(presumed_, condition) == 0) presumed_.push_back(condition);
    return true;
  }

  Vars build_general(Builder& b, const Vars& inputs) {
    return import_graph(b, module_, model_, inputs,
                        {location_.source->name, [](const Dim&) { return false; }, true});
  }

  Arm call_fallback() {
    Builder b(module_);
    b.set_location(location_);
    const Vars outputs = build_general(b, declare_inputs(b, module_, model_.graph, options_));
    b.set_location(location_);
    std::string name = name_ + "_fallback";
    while (module_.find_function(name)) name += "_";
    Function fallback = b.finish(name, b.tuple(to_values(outputs)));
    fallback.location = location_;
    fallback.is_fallback = true;
    const FunctionId id = add_function(module_, std::move(fallback));
    return build_arm(b_,
                     [&] { return to_vars(b_, b_.fields(b_.call_function(id, to_values(given(inputs_))))); });
  }

  Module& module_;
  const std::string& name_;
  const Model& model_;
  const Location& location_;
  const OnnxOptions& options_;
  Builder b_;
  Vars inputs_;
  std::vector<Dim> input_symbols_;
  std::vector<Dim> presumed_;
  Vars usual_outputs_;
};

}  // namespace

FunctionId add_model_function(Module& module, const std::string& name, const Model& model,
                              const Location& location, const OnnxOptions& options) {
  return add_function(module, FunctionMaker(module, name, model, location, options).make());
}

FunctionId add_empty_function(Module& module, const std::string& name, const Location& location) {
  Builder b(module);
  b.set_location(location);
  Function function = b.finish(name, b.tuple({}));
  function.location = location;
  function.exported = true;
  return add_function(module, std::move(function));
}

}  // namespace relay::compiler::onnx
