#include "compiler/passes/bind_parameters.h"

#include <cctype>
#include <set>
#include <unordered_map>

#include "compiler/passes/rewrite_module.h"

namespace relay::compiler {
namespace {

using Sizes = std::unordered_map<Dim, Dim, Dim::Hash>;

Type with_sizes(const Type& type, const Sizes& sizes) {
  return map_dims(type, [&](const Dim& dim) {
    return substitute(dim,
                      [&](const Dim& symbol) { return sizes.contains(symbol) ? sizes.at(symbol) : symbol; });
  });
}

/// Checks a tensor against its parameter, and notes the named sizes that it fixes.
void match_tensor(const Function& function, const Parameter& parameter, const NDArray& tensor, Sizes& sizes) {
  const TensorType actual = {tensor.dtype(), to_shape(tensor.shape())};
  if (compatible(parameter.type, actual)) {
    const Shape& declared = parameter.type.as<TensorType>()->shape;
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis].is_symbol()) sizes.emplace(declared[axis], actual.shape[axis]);
    }
  }
  const Type wanted = with_sizes(parameter.type, sizes);
  if (compatible(wanted, actual)) return;
  fail_at(function.location, "the parameter %{} must be {}, but the tensor given for it is {}",
          function.values[parameter.value.id].name, to_string(wanted), to_string(actual));
}

/// When TVM prints a name that does not start with a letter, it puts a "v" before it.
NamedTensors::const_iterator find_tensor(const NamedTensors& tensors, std::string_view name) {
  const bool prefixed =
      name.size() > 1 && name[0] == 'v' && std::isalpha(static_cast<unsigned char>(name[1])) == 0;
  return tensors.find(prefixed && !tensors.contains(name) ? name.substr(1) : name);
}

/// The program's own calls still pass every argument, so they go to a copy of the function as it was.
void keep_for_callers(Module& module, FunctionId entry) {
  const auto copy_id = static_cast<FunctionId>(module.functions.size());
  bool called = false;
  for (Function& function : module.functions) {
    for_each_callee(function, [&](FunctionId& callee) {
      if (callee != entry) return;
      callee = copy_id;
      called = true;
    });
  }
  if (!called) return;
  Function copy = module.functions[entry];
  copy.exported = false;
  while (module.find_function(copy.name)) copy.name += "_unbound";
  module.functions.push_back(std::move(copy));
}

}  // namespace

std::vector<std::string> bind_parameters(Module& module, FunctionId entry, const NamedTensors& tensors) {
  keep_for_callers(module, entry);
  const Function& function = module.functions[entry];
  const auto tensor_for = [&](const Parameter& parameter) {
    return find_tensor(tensors, function.values[parameter.value.id].name);
  };
  Sizes sizes;
  std::set<std::string> bound;
  Function signature = function;
  signature.parameters.clear();
  for (const Parameter& parameter : function.parameters) {
    if (const auto found = tensor_for(parameter); found != tensors.end()) {
      match_tensor(function, parameter, found->second, sizes);
      bound.insert(found->first);
    } else {
      signature.parameters.push_back(parameter);
    }
  }
  for (Parameter& parameter : signature.parameters) parameter.type = with_sizes(parameter.type, sizes);
  signature.result_type = with_sizes(function.result_type, sizes);

  Builder b(module);
  Function rewritten = Rewriter(signature, b).rewrite_function([&](const Values& unbound) {
    Values args;
    auto next = unbound.begin();
    for (const Parameter& parameter : function.parameters) {
      const auto found = tensor_for(parameter);
      args.push_back(found != tensors.end() ? b.constant(found->second) : *next++);
    }
    return Rewriter(function, b).rewrite_body(args);
  });
  module.functions[entry] = std::move(rewritten);

  std::vector<std::string> unused;
  for (const auto& tensor : tensors) {
    if (!bound.contains(tensor.first)) unused.push_back(tensor.first);
  }
  return unused;
}

}  // namespace relay::compiler
