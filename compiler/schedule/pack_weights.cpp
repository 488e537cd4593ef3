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

/// Whether it is a product whose right operand is all of a row-major matrix.
bool reads_whole_matrix(const Kernel& kernel) {
  const auto* matmul = std::get_if<MatMulKernel>(&kernel.body);
  return matmul != nullptr &&
         kernel.buffers[1].shape == Shape{matmul->depth.extent(), matmul->column.extent()} &&
         matmul->right.offset == matmul->depth * matmul->column.extent() + matmul->column;
}

/// By value: the memory of the constant that it is, or whose levels it decodes.
std::vector<const void*> weight_addresses(const Function& function) {
  std::vector<const void*> addresses(function.values.size());
  for_each_binding(function.body, [&](const Binding& binding) {
    if (const auto* constant = binding.as<node::Constant>()) {
      addresses[binding.result.id] = constant->value.data();
    } else if (binding.as<node::OpCall>() != nullptr && !binding.args.empty()) {
      addresses[binding.result.id] = addresses[binding.args[0].id];
    }
  });
  return addresses;
}

class Packer {
 public:
  explicit Packer(std::span<const Scheduler> targets) : targets_(targets) {}

  void pack(Function& function) {
    const std::vector<StoredWeights> known = known_weights(function);
    const std::vector<const void*> addresses = weight_addresses(function);
    std::unordered_map<const void*, PackedProduct> products;
    replace_weights(function, function.body, [&](Binding& binding) -> std::vector<NDArray> {
      if (!calls_contraction(binding)) return {};
      const Kernel plain = *binding.as<node::CallTir>()->kernel;
      std::vector<NDArray> packed = schedule(binding, inputs_of(binding, known));
      if (packed[1] && reads_whole_matrix(plain))
        products[addresses[binding.args[1].id]] = {binding.as<node::CallTir>()->kernel.get(), packed[1],
                                                   plain.buffers[1].shape};
      return packed;
    });
    replace_weights(function, function.body, [&](Binding& binding) -> std::vector<NDArray> {
      auto* call = std::get_if<node::CallTir>(&binding.node);
      if (call == nullptr || !std::holds_alternative<ColumnsKernel>(call->kernel->body)) return {};
      const auto product = products.find(addresses[binding.args[1].id]);
      if (product == products.end() || !read_from_panels(*call, product->second)) return {};
      return {{}, product->second.weights};
    });
  }

  TargetVariants variants;

 private:
  struct PackedProduct {
    const Kernel* kernel;
    NDArray weights;
    Shape plain_shape;
  };

  /// Binds what `replacements` gives for a binding's arguments in their place.
  static void replace_weights(Function& function, Block& block,
                              const std::function<std::vector<NDArray>(Binding&)>& replacements) {
    std::vector<Binding> bindings;
    for (Binding& binding : block.bindings) {
      for_each_block(binding, [&](Block& inner) { replace_weights(function, inner, replacements); });
      const std::vector<NDArray> packed = replacements(binding);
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

  /// Has a look-up in a tied table read the product's weights, if they decode to float32 on every target.
  bool read_from_panels(node::CallTir& call, const PackedProduct& product) {
    if (product.plain_shape != call.kernel->buffers[1].shape) return false;
    std::vector<std::shared_ptr<const Kernel>> kernels;
    for (const auto& partner : variants.kernels.at(product.kernel)) {
      const auto* schedule = std::get_if<ProductSchedule>(partner->schedule.get());
      if (schedule == nullptr || schedule->packing->encoding.decoded != DType::Float32 ||
          schedule->tile.micro_kernel.step_depth != 1)
        return false;
      auto kernel = std::make_shared<Kernel>(*call.kernel);
      kernel->schedule = partner->schedule;
      kernel->buffers[1] = partner->buffers[1];
      kernels.push_back(std::move(kernel));
    }
    call.kernel = kernels[0];
    variants.kernels.emplace(call.kernel.get(), std::move(kernels));
    return true;
  }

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
  for (Function& function : module.functions) packer.pack(function);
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
