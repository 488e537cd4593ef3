#include "compiler/schedule/pack_weights.h"

#include <algorithm>
#include <cstring>

#include "compiler/ir/walk.h"
#include "compiler/passes/known_weights.h"

namespace relay::compiler {
namespace {

bool calls_contraction(const Binding& binding) {
  const auto* call = binding.as<node::CallTir>();
  return call != nullptr && is_contraction(*call->kernel);
}

std::vector<StoredWeights> inputs_of(const Binding& call, std::span<const StoredWeights> known) {
  std::vector<StoredWeights> inputs;
  inputs.reserve(call.args.size());
  for (const Value arg : call.args) inputs.push_back(known[arg.id]);
  return inputs;
}

class Packer {
 public:
  explicit Packer(std::span<const Scheduler> targets) : targets_(targets) {}

  void pack(Function& function, Block& block, std::span<const StoredWeights> known) {
    std::vector<Binding> bindings;
    for (Binding& binding : block.bindings) {
      for_each_block(binding, [&](Block& inner) { pack(function, inner, known); });
      const std::vector<NDArray> packed =
          calls_contraction(binding) ? schedule(binding, inputs_of(binding, known)) : std::vector<NDArray>{};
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
  std::vector<NDArray> schedule(Binding& binding, KnownInputs known) {
    auto& call = std::get<node::CallTir>(binding.node);
    std::vector<std::shared_ptr<const Kernel>> kernels;
    std::vector<std::vector<NDArray>> forms(known.size());
    for (const Scheduler& scheduler : targets_) {
      auto kernel = std::make_shared<Kernel>(*call.kernel);
      const std::vector<NDArray> packed = scheduler(*kernel, known);
      kernels.push_back(std::move(kernel));
      for (size_t i = 0; i < known.size(); ++i) {
        if (packed[i]) forms[i].push_back(shared_form(known[i].values, packed[i]));
      }
    }
    call.kernel = kernels[0];
    variants.kernels.emplace(call.kernel.get(), std::move(kernels));

    std::vector<NDArray> replacements(known.size());
    for (size_t i = 0; i < known.size(); ++i) {
      if (forms[i].empty()) continue;
      ensure(forms[i].size() == targets_.size(), "only some targets pack a weight");
      const auto is_unchanged = [&](const NDArray& form) { return form.get() == known[i].values.get(); };
      if (std::ranges::all_of(forms[i], is_unchanged)) continue;
      // A new object over the same memory, so that it stands for these variants alone.
      replacements[i] = forms[i][0] =
          NDArray::view(forms[i][0], forms[i][0].data(), forms[i][0].dtype(), forms[i][0].shape());
      variants.constants.emplace(replacements[i].get(), std::move(forms[i]));
    }
    return replacements;
  }

  NDArray shared_form(const NDArray& plain, const NDArray& packed) {
    if (packed.get() == plain.get()) return plain;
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
  for (Function& function : module.functions) packer.pack(function, function.body, known_weights(function));
  return std::move(packer.variants);
}

void for_each_contraction(const Module& module,
                          const std::function<void(const Binding&, KnownInputs)>& visit) {
  for (const Function& function : module.functions) {
    const std::vector<StoredWeights> known = known_weights(function);
    for_each_binding(function.body, [&](const Binding& binding) {
      if (calls_contraction(binding)) visit(binding, inputs_of(binding, known));
    });
  }
}

}  // namespace relay::compiler
