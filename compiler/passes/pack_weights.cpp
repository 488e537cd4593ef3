#include "compiler/passes/pack_weights.h"

#include <algorithm>
#include <cstring>

#include "compiler/ir/walk.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler {
namespace {

bool is_contraction(const Binding& binding) {
  const auto* call = binding.as<node::CallTir>();
  return call != nullptr && !std::holds_alternative<MapKernel>(call->kernel->body) &&
         !std::holds_alternative<LoopNest>(call->kernel->body);
}

/// By value; null for those that are no constants.
std::vector<NDArray> constants_in(const Function& function) {
  std::vector<NDArray> constants(function.values.size());
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) constants[binding.result.id] = constant->value;
  });
  return constants;
}

std::vector<NDArray> inputs_of(const Binding& call, std::span<const NDArray> constants) {
  std::vector<NDArray> inputs;
  inputs.reserve(call.args.size());
  for (const Value arg : call.args) inputs.push_back(constants[arg.id]);
  return inputs;
}

bool same_object(const NDArray& a, const NDArray& b) { return a.get() == b.get(); }

class Packer {
 public:
  explicit Packer(std::span<const Scheduler> targets) : targets_(targets) {}

  void pack(Function& function, Block& block, std::span<const NDArray> constants) {
    std::vector<Binding> bindings;
    for (Binding& binding : block.bindings) {
      for_each_block(binding, [&](Block& inner) { pack(function, inner, constants); });
      const std::vector<NDArray> packed =
          is_contraction(binding) ? schedule(binding, inputs_of(binding, constants)) : std::vector<NDArray>{};
      for (size_t i = 0; i < packed.size(); ++i) {
        if (!packed[i]) continue;
        Value& arg = binding.args[i];
        arg = function.add_value(TensorType{packed[i].dtype(), to_shape(packed[i].shape())},
                                 function.values[arg.id].name);
        bindings.push_back({arg, node::Constant{packed[i]}, {}, binding.location});
      }
      bindings.push_back(std::move(binding));
    }
    block.bindings = std::move(bindings);
  }

  TargetVariants variants;

 private:
  /// Gives, for each input that some target packs, the constant that is to replace it.
  std::vector<NDArray> schedule(Binding& binding, const std::vector<NDArray>& plain) {
    auto& call = std::get<node::CallTir>(binding.node);
    std::vector<std::shared_ptr<const Kernel>> kernels;
    std::vector<std::vector<NDArray>> forms(plain.size());
    for (const Scheduler& scheduler : targets_) {
      auto kernel = std::make_shared<Kernel>(*call.kernel);
      std::vector<NDArray> packed = plain;
      scheduler(*kernel, packed);
      kernels.push_back(std::move(kernel));
      for (size_t i = 0; i < plain.size(); ++i) {
        forms[i].push_back(same_object(packed[i], plain[i]) ? plain[i] : shared_form(plain[i], packed[i]));
      }
    }
    call.kernel = kernels[0];
    variants.kernels.emplace(call.kernel.get(), std::move(kernels));

    std::vector<NDArray> replacements(plain.size());
    for (size_t i = 0; i < plain.size(); ++i) {
      if (std::ranges::all_of(forms[i], [&](const NDArray& form) { return same_object(form, plain[i]); }))
        continue;
      // A new object over the same memory, so that it stands for these variants alone.
      replacements[i] = forms[i][0] =
          NDArray::view(forms[i][0], forms[i][0].data(), forms[i][0].dtype(), forms[i][0].shape());
      variants.constants.emplace(replacements[i].get(), std::move(forms[i]));
    }
    return replacements;
  }

  NDArray shared_form(const NDArray& plain, const NDArray& packed) {
    std::vector<NDArray>& known = forms_[plain.data()];
    for (const NDArray& form : known) {
      if (form.dtype() == packed.dtype() && std::ranges::equal(form.shape(), packed.shape()) &&
          std::memcmp(form.data(), packed.data(), packed.bytes()) == 0) {
        return form;
      }
    }
    return known.emplace_back(packed);
  }

  std::span<const Scheduler> targets_;
  /// The packed forms of each weight, by the address of its plain form.
  std::unordered_map<const void*, std::vector<NDArray>> forms_;
};

}  // namespace

TargetVariants pack_weights(Module& module, std::span<const Scheduler> targets) {
  Packer packer(targets);
  for (Function& function : module.functions) packer.pack(function, function.body, constants_in(function));
  return std::move(packer.variants);
}

void for_each_contraction(const Module& module,
                          const std::function<void(const Binding&, std::span<const NDArray>)>& visit) {
  for (const Function& function : module.functions) {
    const std::vector<NDArray> constants = constants_in(function);
    for_each_binding(function.body, [&](const Binding& binding) {
      if (is_contraction(binding)) visit(binding, inputs_of(binding, constants));
    });
  }
}

}  // namespace relay::compiler
